type "AWS::SecretsManager::Secret" {
  ref         = self.arn
  attributes  = { Id = self.arn }
  replaced_by = ["Name"]
  write_only  = ["SecretString"]

  refuse {
    if      = SecretString != null && GenerateSecretString != null
    because = "a secret has either SecretString or GenerateSecretString"
  }

  warn {
    from    = GenerateSecretString.SecretStringTemplate
    if      = member(it, "masterarn") != null
    because = "Nothing in the app creates the database user \"${member(it, "username")}\", so this secret cannot log in until you do."
  }

  resource "aws_secretsmanager_secret" {
    name                    = name(Name, 256)
    description             = Description
    kms_key_id              = KmsKeyId
    recovery_window_in_days = 0
    tags                    = tags(Tags)
  }

  # Being write-only, it is not written again over a rotated value.
  resource "aws_secretsmanager_secret_version" "given" {
    from = SecretString

    secret_id                = self.arn
    secret_string_wo         = it
    secret_string_wo_version = version(it)
  }

  resource "corbel_generated_secret" "value" {
    from = GenerateSecretString

    secret_id                  = self.arn
    template                   = SecretStringTemplate
    key                        = GenerateStringKey
    length                     = PasswordLength
    exclude_characters         = ExcludeCharacters
    exclude_lowercase          = ExcludeLowercase
    exclude_uppercase          = ExcludeUppercase
    exclude_numbers            = ExcludeNumbers
    exclude_punctuation        = ExcludePunctuation
    include_space              = IncludeSpace
    require_each_included_type = RequireEachIncludedType
  }
}

type "AWS::SecretsManager::SecretTargetAttachment" {
  ref         = self.id
  attributes  = { Id = self.id }
  replaced_by = ["SecretId"]

  refuse {
    if      = TargetType != "AWS::RDS::DBCluster" && TargetType != "AWS::RDS::DBInstance"
    because = "a secret can be attached only to an RDS cluster or instance"
  }

  resource "corbel_secret_attachment" {
    secret_id = SecretId
    target_arn = or(
      attribute(TargetId, "DBClusterArn"),
      attribute(TargetId, "DBInstanceArn"),
      "arn:${aws.Partition}:rds:${aws.Region}:${aws.AccountId}:${TargetType == "AWS::RDS::DBCluster" ? "cluster" : "db"}:${lower(TargetId)}",
    )
    triggers = {
      host = attribute(TargetId, "Endpoint.Address")
      port = attribute(TargetId, "Endpoint.Port")
    }
  }
}

type "AWS::SecretsManager::ResourcePolicy" {
  ref         = self.secret_arn
  replaced_by = ["SecretId"]

  resource "aws_secretsmanager_secret_policy" {
    secret_arn          = SecretId
    block_public_policy = BlockPublicPolicy
    policy              = json(ResourcePolicy)
  }
}

type "AWS::SecretsManager::RotationSchedule" {
  ref         = self.secret_id
  replaced_by = ["SecretId"]

  # It rotates at once, so the database must be up and within the function's reach. A template does not say so.
  after = [
    "AWS::RDS::DBInstance", "AWS::RDS::DBProxyTargetGroup", "AWS::SecretsManager::SecretTargetAttachment",
    "AWS::EC2::SecurityGroupIngress", "AWS::EC2::SecurityGroupEgress", "AWS::EC2::Route", "AWS::EC2::SubnetRouteTableAssociation",
  ]

  resource "aws_secretsmanager_secret_rotation" {
    # The provider reads a secret's name back as its ARN, and would replace the schedule in every apply.
    drifts = attribute(SecretId, "Id") == null ? ["secret_id"] : null

    secret_id           = SecretId
    rotation_lambda_arn = RotationLambdaARN
    rotate_immediately  = RotateImmediatelyOnUpdate

    rotation_rules {
      from                     = RotationRules
      automatically_after_days = AutomaticallyAfterDays
      schedule_expression      = ScheduleExpression
      duration                 = Duration
    }
  }
}
