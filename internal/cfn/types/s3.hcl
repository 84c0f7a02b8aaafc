type "AWS::S3::Bucket" {
  ref = self.bucket
  attributes = {
    Arn                = self.arn
    DomainName         = self.bucket_domain_name
    RegionalDomainName = self.bucket_regional_domain_name
  }
  replaced_by    = ["BucketName"]
  governs_delete = ["force_destroy"]

  refuse {
    if      = AccessControl != null && AccessControl != "Private"
    because = "AccessControl is supported only as Private"
  }

  resource "aws_s3_bucket" {
    bucket        = lower(name(BucketName, 63))
    force_destroy = referred("Custom::S3AutoDeleteObjects", "BucketName")
    tags          = tags(Tags)
  }

  resource "aws_s3_bucket_versioning" "versioning" {
    from    = VersioningConfiguration
    setting = true

    bucket = self.bucket

    versioning_configuration {
      status = Status
    }
  }

  resource "aws_s3_bucket_server_side_encryption_configuration" "encryption" {
    from    = BucketEncryption
    setting = true
    stays   = ServerSideEncryptionConfiguration[0].ServerSideEncryptionByDefault.SSEAlgorithm == "AES256" ? ["rule"] : null
    resets  = { "rule.apply_server_side_encryption_by_default.kms_master_key_id" = "alias/aws/s3" }

    bucket = self.bucket

    rule {
      from               = ServerSideEncryptionConfiguration
      bucket_key_enabled = or(BucketKeyEnabled, false)

      apply_server_side_encryption_by_default {
        from              = ServerSideEncryptionByDefault
        sse_algorithm     = SSEAlgorithm
        kms_master_key_id = KMSMasterKeyID
      }
    }
  }

  resource "aws_s3_bucket_public_access_block" "access" {
    from    = PublicAccessBlockConfiguration
    setting = true

    bucket                  = self.bucket
    block_public_acls       = BlockPublicAcls
    block_public_policy     = BlockPublicPolicy
    ignore_public_acls      = IgnorePublicAcls
    restrict_public_buckets = RestrictPublicBuckets
  }

  resource "aws_s3_bucket_ownership_controls" "ownership" {
    from    = OwnershipControls
    setting = true

    bucket = self.bucket

    rule {
      from             = Rules
      object_ownership = ObjectOwnership
    }
  }

  resource "aws_s3_bucket_cors_configuration" "cors" {
    from    = CorsConfiguration
    setting = true

    bucket = self.bucket

    cors_rule {
      from            = CorsRules
      id              = Id
      allowed_methods = AllowedMethods
      allowed_origins = AllowedOrigins
      allowed_headers = AllowedHeaders
      expose_headers  = ExposedHeaders
      max_age_seconds = MaxAge
    }
  }

  resource "aws_s3_bucket_lifecycle_configuration" "lifecycle" {
    from           = LifecycleConfiguration
    after_siblings = true
    setting        = true

    bucket = self.bucket

    rule {
      from   = Rules
      id     = or(Id, digest(it))
      status = Status

      filter {
        prefix = Prefix
      }

      expiration {
        if                           = ExpirationInDays != null || ExpiredObjectDeleteMarker
        days                         = ExpirationInDays
        expired_object_delete_marker = ExpiredObjectDeleteMarker ? true : null
      }

      transition {
        from          = Transitions
        days          = TransitionInDays
        storage_class = StorageClass
      }

      noncurrent_version_expiration {
        from                      = NoncurrentVersionExpiration
        noncurrent_days           = NoncurrentDays
        newer_noncurrent_versions = NewerNoncurrentVersions
      }

      noncurrent_version_transition {
        from                      = NoncurrentVersionTransitions
        noncurrent_days           = TransitionInDays
        newer_noncurrent_versions = NewerNoncurrentVersions
        storage_class             = StorageClass
      }

      abort_incomplete_multipart_upload {
        from                  = AbortIncompleteMultipartUpload
        days_after_initiation = DaysAfterInitiation
      }
    }
  }
}

type "AWS::S3::BucketPolicy" {
  replaced_by = ["Bucket"]

  resource "aws_s3_bucket_policy" {
    bucket = Bucket
    policy = json(PolicyDocument)
  }
}

# It becomes its bucket's force_destroy.
type "Custom::S3AutoDeleteObjects" {
  ignores = ["ServiceToken", "ServiceTimeout"]

  refuse {
    if      = attribute(BucketName, "RegionalDomainName") == null
    because = "only one of the app's own buckets can be emptied"
  }
}

type "Custom::S3BucketNotifications" {
  ignores = ["ServiceToken", "ServiceTimeout"]

  refuse {
    if      = Managed != null && !Managed
    because = "notifications are supported only on one of the app's own buckets, since others' would be overwritten"
  }

  refuse {
    if      = SkipDestinationValidation
    because = "SkipDestinationValidation is not supported"
  }

  resource "aws_s3_bucket_notification" "notification" {
    bucket      = BucketName
    eventbridge = NotificationConfiguration.EventBridgeConfiguration != null

    queue {
      from          = NotificationConfiguration.QueueConfigurations
      queue_arn     = QueueArn
      events        = Events
      filter_prefix = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "prefix"][0]
      filter_suffix = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "suffix"][0]
    }

    topic {
      from          = NotificationConfiguration.TopicConfigurations
      topic_arn     = TopicArn
      events        = Events
      filter_prefix = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "prefix"][0]
      filter_suffix = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "suffix"][0]
    }

    lambda_function {
      from                = NotificationConfiguration.LambdaFunctionConfigurations
      lambda_function_arn = LambdaFunctionArn
      events              = Events
      filter_prefix       = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "prefix"][0]
      filter_suffix       = [for rule in Filter.Key.FilterRules : rule.Value if lower(rule.Name) == "suffix"][0]
    }
  }
}
