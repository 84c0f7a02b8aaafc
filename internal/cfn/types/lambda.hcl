type "AWS::Lambda::Function" {
  ref         = self.function_name
  attributes  = { Arn = self.arn }
  replaced_by = ["FunctionName", "PackageType"]

  refuse {
    if      = Code.ZipFile != null && !matches(Runtime, "^(nodejs|python)")
    because = "Code.ZipFile serves only Node.js and Python"
  }

  resource "aws_lambda_function" {
    stays = LoggingConfig.LogFormat == "JSON" ? null : ["logging_config.application_log_level", "logging_config.system_log_level"]
    resets = {
      "logging_config.log_group"             = "/aws/lambda/${self.function_name}"
      "logging_config.application_log_level" = "INFO"
      "logging_config.system_log_level"      = "INFO"
    }

    function_name                  = name(FunctionName, 64)
    description                    = Description
    role                           = Role
    runtime                        = Runtime
    handler                        = Handler
    package_type                   = PackageType
    architectures                  = or(Architectures, ["x86_64"])
    filename                       = Code.ZipFile == null ? asset(Code.S3Bucket, Code.S3Key) : inline(Code.ZipFile, matches(Runtime, "^python") ? "index.py" : "index.js")
    s3_bucket                      = unless(asset(Code.S3Bucket, Code.S3Key) != null, Code.S3Bucket)
    s3_key                         = unless(asset(Code.S3Bucket, Code.S3Key) != null, Code.S3Key)
    s3_object_version              = Code.S3ObjectVersion
    image_uri                      = Code.ImageUri
    layers                         = Layers
    memory_size                    = MemorySize
    timeout                        = Timeout
    reserved_concurrent_executions = ReservedConcurrentExecutions
    kms_key_arn                    = KmsKeyArn
    tags                           = tags(Tags)

    environment {
      from      = Environment.Variables
      variables = it
    }

    vpc_config {
      from                        = VpcConfig
      subnet_ids                  = SubnetIds
      security_group_ids          = SecurityGroupIds
      ipv6_allowed_for_dual_stack = Ipv6AllowedForDualStack
    }

    dead_letter_config {
      from       = DeadLetterConfig
      target_arn = TargetArn
    }

    tracing_config {
      mode = or(TracingConfig.Mode, "PassThrough")
    }

    ephemeral_storage {
      size = or(EphemeralStorage.Size, 512)
    }

    logging_config {
      log_format            = or(LoggingConfig.LogFormat, "Text")
      log_group             = LoggingConfig.LogGroup
      application_log_level = LoggingConfig.ApplicationLogLevel
      system_log_level      = LoggingConfig.SystemLogLevel
    }
  }
}

type "AWS::Lambda::LayerVersion" {
  ref         = self.arn
  attributes  = { LayerVersionArn = self.arn }
  replaced_by = ["LayerName", "Description", "Content", "CompatibleRuntimes", "CompatibleArchitectures", "LicenseInfo"]

  resource "aws_lambda_layer_version" {
    # The hash only tells a lost version from others. New code has a new filename.
    ignore_changes = ["source_code_hash"]

    layer_name               = LayerName != null ? LayerName : name(null, 64)
    description              = Description
    filename                 = asset(Content.S3Bucket, Content.S3Key)
    source_code_hash         = hash(asset(Content.S3Bucket, Content.S3Key))
    s3_bucket                = unless(asset(Content.S3Bucket, Content.S3Key) != null, Content.S3Bucket)
    s3_key                   = unless(asset(Content.S3Bucket, Content.S3Key) != null, Content.S3Key)
    s3_object_version        = Content.S3ObjectVersion
    compatible_runtimes      = CompatibleRuntimes
    compatible_architectures = CompatibleArchitectures
    license_info             = LicenseInfo
  }
}

type "AWS::Lambda::Permission" {
  ref         = self.statement_id
  replaced_by = ["FunctionName", "Action", "Principal", "PrincipalOrgID", "SourceArn", "SourceAccount", "EventSourceToken", "FunctionUrlAuthType"]

  resource "aws_lambda_permission" {
    statement_id           = name(null, 100)
    function_name          = FunctionName
    action                 = Action
    principal              = Principal
    principal_org_id       = PrincipalOrgID
    source_arn             = SourceArn
    source_account         = SourceAccount
    event_source_token     = EventSourceToken
    function_url_auth_type = FunctionUrlAuthType
  }
}

type "AWS::Lambda::EventSourceMapping" {
  ref         = self.uuid
  attributes  = { Id = self.uuid, EventSourceMappingArn = self.arn }
  replaced_by = ["EventSourceArn", "StartingPosition"]

  resource "aws_lambda_event_source_mapping" {
    # The provider clears a destination, and leaves its empty block. Only a stream has a starting position.
    stays = StartingPosition == null ? ["destination_config", "maximum_record_age_in_seconds", "maximum_retry_attempts", "parallelization_factor"] : ["destination_config"]
    resets = {
      batch_size                    = self.starting_position == "" || self.starting_position == null ? 10 : 100
      maximum_record_age_in_seconds = -1
      maximum_retry_attempts        = -1
      parallelization_factor        = 1
    }

    function_name                      = FunctionName
    event_source_arn                   = EventSourceArn
    enabled                            = Enabled
    batch_size                         = BatchSize
    maximum_batching_window_in_seconds = MaximumBatchingWindowInSeconds
    starting_position                  = StartingPosition
    bisect_batch_on_function_error     = BisectBatchOnFunctionError
    maximum_record_age_in_seconds      = MaximumRecordAgeInSeconds
    maximum_retry_attempts             = MaximumRetryAttempts
    parallelization_factor             = ParallelizationFactor
    tumbling_window_in_seconds         = TumblingWindowInSeconds
    function_response_types            = FunctionResponseTypes
    tags                               = tags(Tags)

    scaling_config {
      from                = ScalingConfig
      maximum_concurrency = MaximumConcurrency
    }

    destination_config {
      from = DestinationConfig.OnFailure

      on_failure {
        destination_arn = Destination
      }
    }

    filter_criteria {
      from = FilterCriteria

      filter {
        from    = Filters
        pattern = Pattern
      }
    }
  }
}
