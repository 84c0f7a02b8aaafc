# The AWS provider would remove the tags and log exports that a call leaves out, and give each instance the default size.
# So those of an existing database are read first.

locals {
  members = try(var.existing.instance_identifiers, [])
  present = one(concat(
    [for cluster in data.aws_rds_cluster.present : { tags = cluster.tags, log_exports = toset(cluster.enabled_cloudwatch_logs_exports) }],
    [for instance in data.aws_db_instance.present : { tags = instance.tags, log_exports = toset(instance.enabled_cloudwatch_logs_exports) }],
  ))

  log_exports = local.made_here || var.log_exports != null ? var.log_exports : local.present.log_exports

  given_tags  = merge(corbel_last_values.tags[*].last...)
  own_tags    = { for key, value in try(local.present.tags, {}) : key => value if !contains(keys(local.given_tags), key) }
  member_tags = { for id, member in data.aws_db_instance.member : id => { for key, value in member.tags : key => value if !contains(keys(local.given_tags), key) } }

  given_class    = var.serverless != null ? "db.serverless" : var.instance_class
  member_classes = { for id, member in data.aws_db_instance.member : id => coalesce(local.given_class, member.db_instance_class) }

  # A further instance, or one that is made again, is like the first that is there.
  usual_classes = concat(
    local.made_here ? ["db.t4g.medium"] : data.aws_db_instance.present[*].db_instance_class,
    [for id in local.members : lookup(local.member_classes, id, "")],
  )
  instance_class = local.given_class != null ? local.given_class : try(compact(local.usual_classes)[0], null)

  # The call does not describe an existing database fully, so it must never be made from that. This stands for its
  # master's name, which is ignored unless the plan would make it.
  not_imported = "not_imported"
  never_made   = <<-EOT
    The plan would make ${var.name} anew, but `existing` is for a database that is there and is imported.
    If it is there, import it. To get a new one, empty or from a snapshot, remove `existing` and the import blocks.
  EOT
}

# A tag that the call or the provider once gave is not the database's own, and goes when it is no longer given.
resource "corbel_last_values" "tags" {
  count = local.made_here ? 0 : 1

  values = { for key in concat(keys(data.aws_default_tags.this[0].tags), keys(var.tags)) : key => "given" }
}

data "aws_default_tags" "this" {
  count = local.made_here ? 0 : 1
}

data "aws_rds_clusters" "named" {
  count = !local.made_here && local.aurora ? 1 : 0

  filter {
    name   = "db-cluster-id"
    values = [var.name]
  }
}

data "aws_rds_cluster" "present" {
  count = !local.made_here && local.aurora ? 1 : 0

  cluster_identifier = var.name

  lifecycle {
    precondition {
      condition     = length(data.aws_rds_clusters.named[0].cluster_identifiers) > 0
      error_message = local.never_made
    }
  }
}

data "aws_db_instances" "named" {
  count = !local.made_here && !local.aurora ? 1 : 0

  filter {
    name   = "db-instance-id"
    values = [var.name]
  }
}

data "aws_db_instance" "present" {
  count = !local.made_here && !local.aurora ? 1 : 0

  db_instance_identifier = var.name

  lifecycle {
    precondition {
      condition     = length(data.aws_db_instances.named[0].instance_identifiers) > 0
      error_message = local.never_made
    }
  }
}

# One that is gone is not read, and is made again.
data "aws_db_instance" "member" {
  for_each = toset([for id in local.members : id if contains(flatten(data.aws_rds_cluster.present[*].cluster_members), id)])

  db_instance_identifier = each.key
}
