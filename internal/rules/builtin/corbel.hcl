provider "corbel/corbel" {
  like             = ["aws"]
  repeatable       = ["corbel_secret_value", "corbel_generated_secret", "corbel_secret_attachment", "corbel_database_user", "corbel_last_values"]
  stable_ephemeral = ["corbel_secret_value", "corbel_rotation_package"]
  not_servers      = ["corbel_*"]

  # Its create draws a new password only after its delete has retired the old one.
  delete_first = ["corbel_secret_value"]

  # A user that was dropped first would be missing from the final snapshot, with its grants and what it owned.
  part "corbel_database_user" {
    of   = ["aws_db_instance", "aws_rds_cluster"]
    when = self.target_arn == owner.arn
  }

  error "new_server" {
    class    = "not_ready"
    types    = ["corbel_database_user"]
    match    = ["connection refused|actively refused it|no such host", "system is (starting up|not yet accepting connections)"]
    after    = ["dependency"]
    within   = "5m"
    awaits   = "the database server to accept connections"
    rejected = true
  }

  error "new_function_policy" {
    class    = "not_ready"
    types    = ["corbel_database_user"]
    match    = ["in function \\S+ .*is not authorized to perform: (secretsmanager|kms|rds):"]
    after    = ["dependency"]
    within   = "5m"
    awaits   = "the rotation function's new permissions to spread through IAM"
    rejected = true
  }
}
