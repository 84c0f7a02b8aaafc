output "arn" {
  value = local.database.arn

  precondition {
    condition     = length(local.fixed_differences) == 0
    error_message = <<-EOT
      The database would have to be replaced: ${join("; ", local.fixed_differences)}.
      Make the inputs agree with it, or put back an existing or snapshot_identifier that was removed.
      To replace it and lose its data, ${local.made_here ? "" : "remove existing and "}give -replace with this module's ${local.aurora ? "aws_rds_cluster" : "aws_db_instance"}.this[0].
    EOT
  }
}

output "host" {
  description = "The database's own endpoint."
  value       = local.database.host
  depends_on  = [aws_rds_cluster_instance.this]
}

output "reader_hosts" {
  description = "A cluster's reader endpoint, or each read replica's address."
  value       = concat(aws_rds_cluster.this[*].reader_endpoint, aws_db_instance.reader[*].address)
  depends_on  = [aws_rds_cluster_instance.this]
}

output "port" {
  value = local.database.port
}

output "master_secret_arn" {
  value      = local.master_secret_arn
  depends_on = [aws_rds_cluster_instance.this]
}

output "user_secret_arns" {
  description = "By user name."
  value       = local.user_secret_arns
}

output "security_group_id" {
  description = "The group that clients connect to: the proxy's if there is one."
  value       = local.client_group
}

output "proxy_host" {
  value      = one(aws_db_proxy.this[*].endpoint)
  depends_on = [aws_db_proxy_target.this]
}

output "proxy_user_arns" {
  description = "By user name, the resource on which a client needs rds-db:connect."
  value = merge([for proxy in aws_db_proxy.this : {
    for name in concat([var.master_username], keys(var.users)) :
    name => "${replace(replace(proxy.arn, ":rds:", ":rds-db:"), ":db-proxy:", ":dbuser:")}/${name}"
  }]...)
}

output "rotation_function_arn" {
  value = one(aws_lambda_function.rotation[*].arn)
}
