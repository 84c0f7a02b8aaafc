# The AWS provider would remove the tags and log exports that a call leaves out, and give each instance the default size.
# So those of an existing database are read first.

locals {
  members = try(var.existing.instance_identifiers, [])
  present = one(concat(
    [for cluster in data.aws_rds_cluster.present : { tags = cluster.tags, log_exports = toset(cluster.enabled_cloudwatch_logs_exports) }],
    [for instance in data.aws_db_instance.present : { tags = instance.tags, log_exports = toset(instance.enabled_cloudwatch_logs_exports) } if !local.aurora],
  ))

  log_exports = local.made_here || var.log_exports != null ? var.log_exports : local.present.log_exports

  # The provider adds its default tags itself.
  default_tags  = merge(data.aws_default_tags.this[*].tags...)
  database_tags = merge({ for key, value in try(local.present.tags, {}) : key => value if !contains(keys(local.default_tags), key) }, var.tags)
  member_tags = [
    for instance in data.aws_db_instance.present : merge({ for key, value in instance.tags : key => value if !contains(keys(local.default_tags), key) }, var.tags)
  ]

  # By the instance's number. Any further one is like the first.
  given_class      = var.serverless != null ? "db.serverless" : var.instance_class
  instance_classes = local.made_here || local.given_class != null ? [coalesce(local.given_class, "db.t4g.medium")] : data.aws_db_instance.present[*].db_instance_class
}

data "aws_rds_cluster" "present" {
  count = !local.made_here && local.aurora ? 1 : 0

  cluster_identifier = var.name
}

data "aws_db_instance" "present" {
  count = local.made_here ? 0 : local.aurora ? length(local.members) : 1

  db_instance_identifier = local.aurora ? local.members[count.index] : var.name
}

data "aws_default_tags" "this" {
  count = local.made_here ? 0 : 1
}
