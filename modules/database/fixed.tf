# Some settings are fixed when a database is made, and the AWS provider changes them by replacing it.
# So main.tf ignores changes to them, and the output arn fails any plan in which they differ.

locals {
  kind = local.aurora ? "a cluster" : "an instance"

  # Null stands for any value.
  fixed_inputs = {
    name                = var.name
    engine              = var.engine
    database_name       = local.database_name
    snapshot_identifier = var.snapshot_identifier
    kms_key_arn         = local.storage_key_arn
    "subnet group"      = local.made_here ? var.name : null
  }

  fixed_settings = local.aurora ? {
    name                = aws_rds_cluster.this[0].cluster_identifier
    engine              = aws_rds_cluster.this[0].engine
    database_name       = aws_rds_cluster.this[0].database_name
    snapshot_identifier = aws_rds_cluster.this[0].snapshot_identifier
    kms_key_arn         = aws_rds_cluster.this[0].kms_key_id
    "subnet group"      = aws_rds_cluster.this[0].db_subnet_group_name
    } : {
    name                = aws_db_instance.this[0].identifier
    engine              = aws_db_instance.this[0].engine
    database_name       = aws_db_instance.this[0].db_name
    snapshot_identifier = aws_db_instance.this[0].snapshot_identifier
    kms_key_arn         = aws_db_instance.this[0].kms_key_id
    "subnet group"      = aws_db_instance.this[0].db_subnet_group_name
  }

  fixed_differences = [
    for key, input in local.fixed_inputs : "its ${key} is ${coalesce(local.fixed_settings[key], "none")}, not ${input}"
    if input != null && input != "" && input != local.fixed_settings[key]
  ]
}

# An instance and a cluster are different blocks, so nothing ignores a change from one to the other. This remembers which it was.
# Both depend on it, so no -target passes it by, and it is replaced only once the old database is gone.
resource "terraform_data" "kind" {
  input = local.kind

  lifecycle {
    ignore_changes = [input]

    postcondition {
      condition     = self.input == local.kind
      error_message = <<-EOT
        The database would have to be replaced: it was made as ${self.input}, and the engine ${var.engine} needs ${local.kind}.
        Put the engine back. To replace it and lose its data, give -replace with this module's terraform_data.kind.
      EOT
    }
  }
}
