type "AWS::RDS::DBSubnetGroup" {
  ref         = self.name
  attributes  = { DBSubnetGroupArn = self.arn }
  replaced_by = ["DBSubnetGroupName"]

  resource "aws_db_subnet_group" {
    name        = lower(name(DBSubnetGroupName, 255))
    description = DBSubnetGroupDescription
    subnet_ids  = SubnetIds
    tags        = tags(Tags)
  }
}

type "AWS::RDS::DBCluster" {
  ref = self.cluster_identifier
  attributes = {
    DBClusterArn                 = self.arn
    DBClusterResourceId          = self.cluster_resource_id
    "Endpoint.Address"           = self.endpoint
    "Endpoint.Port"              = text(self.port)
    "ReadEndpoint.Address"       = self.reader_endpoint
    "MasterUserSecret.SecretArn" = self.master_user_secret[0].secret_arn
  }
  replaced_by    = ["DBClusterIdentifier", "EngineMode", "DatabaseName", "DBSubnetGroupName", "StorageEncrypted", "KmsKeyId"]
  write_only     = ["MasterUserPassword"]
  snapshots      = true
  governs_delete = ["skip_final_snapshot"]

  resource "aws_rds_cluster" {
    drifts = ["engine_version"]
    stays = [
      "engine_version", "db_cluster_parameter_group_name", "preferred_backup_window", "preferred_maintenance_window", "storage_type",
      ServerlessV2ScalingConfiguration.MinCapacity == 0 ? null : "serverlessv2_scaling_configuration",
      ManageMasterUserPassword ? null : "master_user_secret_kms_key_id",
    ]
    resets = { "serverlessv2_scaling_configuration.seconds_until_auto_pause" = 300 }

    cluster_identifier                  = lower(name(DBClusterIdentifier, 63))
    engine                              = Engine
    engine_mode                         = EngineMode
    engine_version                      = EngineVersion
    database_name                       = DatabaseName
    port                                = or(Port, EngineMode == "serverless" ? null : 3306) # also for PostgreSQL
    db_cluster_parameter_group_name     = DBClusterParameterGroupName
    db_subnet_group_name                = lower(DBSubnetGroupName)
    vpc_security_group_ids              = VpcSecurityGroupIds
    master_username                     = MasterUsername
    master_password_wo                  = MasterUserPassword
    master_password_wo_version          = version(MasterUserPassword)
    manage_master_user_password         = ManageMasterUserPassword ? true : null
    master_user_secret_kms_key_id       = MasterUserSecret.KmsKeyId
    iam_database_authentication_enabled = EnableIAMDatabaseAuthentication
    enable_http_endpoint                = EnableHttpEndpoint
    storage_encrypted                   = StorageEncrypted
    storage_type                        = StorageType
    kms_key_id                          = KmsKeyId
    backup_retention_period             = or(BackupRetentionPeriod, 1)
    preferred_backup_window             = PreferredBackupWindow
    preferred_maintenance_window        = PreferredMaintenanceWindow
    enabled_cloudwatch_logs_exports     = EnableCloudwatchLogsExports
    copy_tags_to_snapshot               = CopyTagsToSnapshot
    delete_automated_backups            = DeleteAutomatedBackups
    deletion_protection                 = DeletionProtection
    allow_major_version_upgrade         = true
    apply_immediately                   = true
    skip_final_snapshot                 = !snapshots
    final_snapshot_identifier           = lower(name(null, 63, "-final"))
    tags                                = tags(Tags)

    serverlessv2_scaling_configuration {
      from                     = ServerlessV2ScalingConfiguration
      min_capacity             = MinCapacity
      max_capacity             = MaxCapacity
      seconds_until_auto_pause = SecondsUntilAutoPause
    }
  }
}

type "AWS::RDS::DBInstance" {
  if    = DBClusterIdentifier != null
  title = "an AWS::RDS::DBInstance in a cluster"
  ref   = self.identifier
  attributes = {
    DBInstanceArn      = self.arn
    DbiResourceId      = self.dbi_resource_id
    "Endpoint.Address" = self.endpoint
    "Endpoint.Port"    = text(self.port)
  }
  replaced_by = ["DBInstanceIdentifier", "DBClusterIdentifier", "DBSubnetGroupName"]

  resource "aws_rds_cluster_instance" {
    stays = [
      "db_parameter_group_name", "preferred_maintenance_window", "availability_zone", "ca_cert_identifier", "monitoring_role_arn",
      "performance_insights_retention_period",
    ]

    identifier                            = lower(name(DBInstanceIdentifier, 63))
    cluster_identifier                    = lower(DBClusterIdentifier)
    engine                                = Engine
    instance_class                        = DBInstanceClass
    availability_zone                     = AvailabilityZone
    db_subnet_group_name                  = lower(DBSubnetGroupName)
    db_parameter_group_name               = DBParameterGroupName
    publicly_accessible                   = or(PubliclyAccessible, false)
    promotion_tier                        = or(PromotionTier, 1)
    auto_minor_version_upgrade            = AutoMinorVersionUpgrade
    ca_cert_identifier                    = CACertificateIdentifier
    monitoring_interval                   = MonitoringInterval
    monitoring_role_arn                   = MonitoringRoleArn
    performance_insights_enabled          = or(EnablePerformanceInsights, false)
    performance_insights_retention_period = PerformanceInsightsRetentionPeriod
    preferred_maintenance_window          = PreferredMaintenanceWindow
    apply_immediately                     = or(ApplyImmediately, true)
    tags                                  = tags(Tags)
  }
}

type "AWS::RDS::DBInstance" {
  ref = self.identifier
  attributes = {
    DBInstanceArn                = self.arn
    DbiResourceId                = self.resource_id
    "Endpoint.Address"           = self.address
    "Endpoint.Port"              = text(self.port)
    "MasterUserSecret.SecretArn" = self.master_user_secret[0].secret_arn
  }
  replaced_by    = ["DBInstanceIdentifier", "DBName", "DBSubnetGroupName", "MasterUsername", "Port", "StorageEncrypted", "KmsKeyId"]
  write_only     = ["MasterUserPassword"]
  snapshots      = true
  governs_delete = ["skip_final_snapshot"]

  resource "aws_db_instance" {
    drifts = ["engine_version"]
    stays = [
      "engine_version", "parameter_group_name", "backup_window", "maintenance_window", "storage_type", "iops", "allocated_storage", "availability_zone",
      "ca_cert_identifier", "monitoring_role_arn", ManageMasterUserPassword ? null : "master_user_secret_kms_key_id",
    ]

    identifier                          = lower(name(DBInstanceIdentifier, 63))
    engine                              = lower(Engine)
    engine_version                      = EngineVersion
    instance_class                      = DBInstanceClass
    db_name                             = DBName
    port                                = Port
    multi_az                            = or(MultiAZ, false)
    availability_zone                   = AvailabilityZone
    parameter_group_name                = DBParameterGroupName
    db_subnet_group_name                = lower(DBSubnetGroupName)
    vpc_security_group_ids              = VPCSecurityGroups
    publicly_accessible                 = PubliclyAccessible
    username                            = MasterUsername
    password_wo                         = MasterUserPassword
    password_wo_version                 = version(MasterUserPassword)
    manage_master_user_password         = ManageMasterUserPassword ? true : null
    master_user_secret_kms_key_id       = MasterUserSecret.KmsKeyId
    iam_database_authentication_enabled = EnableIAMDatabaseAuthentication
    allocated_storage                   = AllocatedStorage
    max_allocated_storage               = MaxAllocatedStorage
    storage_type                        = StorageType
    storage_encrypted                   = StorageEncrypted
    iops                                = Iops
    kms_key_id                          = KmsKeyId
    backup_retention_period             = or(BackupRetentionPeriod, 1)
    backup_window                       = PreferredBackupWindow
    maintenance_window                  = PreferredMaintenanceWindow
    enabled_cloudwatch_logs_exports     = EnableCloudwatchLogsExports
    ca_cert_identifier                  = CACertificateIdentifier
    monitoring_interval                 = MonitoringInterval
    monitoring_role_arn                 = MonitoringRoleArn
    copy_tags_to_snapshot               = CopyTagsToSnapshot
    delete_automated_backups            = DeleteAutomatedBackups
    deletion_protection                 = DeletionProtection
    auto_minor_version_upgrade          = AutoMinorVersionUpgrade
    allow_major_version_upgrade         = AllowMajorVersionUpgrade
    apply_immediately                   = or(ApplyImmediately, true)
    skip_final_snapshot                 = !snapshots
    final_snapshot_identifier           = lower(name(null, 63, "-final"))
    tags                                = tags(Tags)
  }
}

type "AWS::RDS::DBProxy" {
  ref         = self.name
  attributes  = { DBProxyArn = self.arn, Endpoint = self.endpoint }
  replaced_by = ["DBProxyName", "EngineFamily", "VpcSubnetIds"]

  # Its role must be able to read the secrets. CDK does not say so.
  after = ["AWS::IAM::Policy"]

  resource "aws_db_proxy" {
    name                   = lower(name(DBProxyName, 60))
    engine_family          = EngineFamily
    role_arn               = RoleArn
    vpc_subnet_ids         = VpcSubnetIds
    vpc_security_group_ids = VpcSecurityGroupIds
    require_tls            = RequireTLS
    idle_client_timeout    = or(IdleClientTimeout, 1800)
    debug_logging          = DebugLogging
    tags                   = tags(Tags)

    auth {
      from                      = Auth
      auth_scheme               = AuthScheme
      secret_arn                = SecretArn
      iam_auth                  = or(IAMAuth, "DISABLED")
      client_password_auth_type = ClientPasswordAuthType
      description               = Description
    }
  }
}

type "AWS::RDS::DBProxyTargetGroup" {
  ref         = self.arn
  attributes  = { TargetGroupArn = self.arn }
  replaced_by = ["DBProxyName", "TargetGroupName"]

  refuse {
    if      = TargetGroupName != "default"
    because = "TargetGroupName must be \"default\""
  }

  resource "aws_db_proxy_default_target_group" {
    db_proxy_name = lower(DBProxyName)

    connection_pool_config {
      connection_borrow_timeout    = ConnectionPoolConfigurationInfo.ConnectionBorrowTimeout
      init_query                   = ConnectionPoolConfigurationInfo.InitQuery
      max_connections_percent      = ConnectionPoolConfigurationInfo.MaxConnectionsPercent
      max_idle_connections_percent = ConnectionPoolConfigurationInfo.MaxIdleConnectionsPercent
      session_pinning_filters      = ConnectionPoolConfigurationInfo.SessionPinningFilters
    }
  }

  resource "aws_db_proxy_target" "cluster" {
    from     = DBClusterIdentifiers
    keyed_by = it

    db_proxy_name         = self.db_proxy_name
    target_group_name     = "default"
    db_cluster_identifier = lower(it)
  }

  resource "aws_db_proxy_target" "instance" {
    from     = DBInstanceIdentifiers
    keyed_by = it

    db_proxy_name          = self.db_proxy_name
    target_group_name      = "default"
    db_instance_identifier = lower(it)
  }
}
