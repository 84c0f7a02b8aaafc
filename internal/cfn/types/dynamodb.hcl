type "AWS::DynamoDB::Table" {
  ref         = self.name
  attributes  = { Arn = self.arn, StreamArn = self.stream_arn }
  replaced_by = ["TableName", "KeySchema"]

  # Indexes are a set, within which nothing can be ignored.
  refuse {
    if      = autoscaled("dynamodb:index:ReadCapacityUnits") || autoscaled("dynamodb:index:WriteCapacityUnits")
    because = "autoscaling a secondary index is not supported, since each apply would reset its capacity: use BillingMode PAY_PER_REQUEST"
  }

  refuse {
    if      = or(SSESpecification.SSEType, "KMS") != "KMS"
    because = "SSEType must be KMS"
  }

  resource "aws_dynamodb_table" {
    # DynamoDB turns expiry off only if it is told the attribute that was used.
    ignore_changes = TimeToLiveSpecification.AttributeName == null ? ["ttl[0].attribute_name"] : null
    drifts = [
      autoscaled("dynamodb:table:ReadCapacityUnits") ? "read_capacity" : null,
      autoscaled("dynamodb:table:WriteCapacityUnits") ? "write_capacity" : null,
    ]
    stays = [
      "read_capacity", "write_capacity", "global_secondary_index.read_capacity", "global_secondary_index.write_capacity", "stream_view_type", "attribute",
      PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled ? null : "point_in_time_recovery",
      SSESpecification.SSEEnabled ? null : "server_side_encryption",
    ]
    resets = { "point_in_time_recovery.recovery_period_in_days" = 35, "server_side_encryption.kms_key_arn" = "alias/aws/dynamodb" }

    name                        = name(TableName, 255)
    hash_key                    = [for key in KeySchema : key.AttributeName if key.KeyType == "HASH"][0]
    range_key                   = [for key in KeySchema : key.AttributeName if key.KeyType == "RANGE"][0]
    billing_mode                = BillingMode
    read_capacity               = ProvisionedThroughput.ReadCapacityUnits
    write_capacity              = ProvisionedThroughput.WriteCapacityUnits
    table_class                 = TableClass
    deletion_protection_enabled = DeletionProtectionEnabled
    stream_enabled              = StreamSpecification != null
    stream_view_type            = StreamSpecification.StreamViewType
    tags                        = tags(Tags)

    attribute {
      from = AttributeDefinitions
      name = AttributeName
      type = AttributeType
    }

    global_secondary_index {
      from               = GlobalSecondaryIndexes
      name               = IndexName
      projection_type    = Projection.ProjectionType
      non_key_attributes = Projection.NonKeyAttributes
      read_capacity      = ProvisionedThroughput.ReadCapacityUnits
      write_capacity     = ProvisionedThroughput.WriteCapacityUnits

      key_schema {
        from           = KeySchema
        attribute_name = AttributeName
        key_type       = KeyType
      }
    }

    local_secondary_index {
      from               = LocalSecondaryIndexes
      name               = IndexName
      range_key          = [for key in KeySchema : unless(key.KeyType == "HASH", key.AttributeName)][1]
      projection_type    = Projection.ProjectionType
      non_key_attributes = Projection.NonKeyAttributes
    }

    ttl {
      attribute_name = TimeToLiveSpecification.AttributeName
      enabled        = or(TimeToLiveSpecification.Enabled, false)
    }

    point_in_time_recovery {
      enabled                 = or(PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled, false)
      recovery_period_in_days = PointInTimeRecoverySpecification.RecoveryPeriodInDays
    }

    server_side_encryption {
      enabled     = or(SSESpecification.SSEEnabled, false)
      kms_key_arn = SSESpecification.KMSMasterKeyId
    }
  }
}
