locals {
  has_parameters = var.parameters != null || var.static_parameters != null
  parameters = merge(
    { for name, value in coalesce(var.parameters, {}) : name => { value = value, apply_method = "immediate" } },
    { for name, value in coalesce(var.static_parameters, {}) : name => { value = value, apply_method = "pending-reboot" } },
  )

  # Such as postgres17 or aurora-mysql8.0.
  given_family = try("${var.engine}${regex(local.postgres ? "^\\d+" : "^\\d+\\.\\d+", var.engine_version)}", null)
  family       = lookup(corbel_last_values.inputs.last, "${var.engine} family", "")

  # RDS leaves a database in its group, and deletes no group that is in use. So once there is one, it stays and is emptied.
  has_group = lookup(corbel_last_values.inputs.last, "${var.engine} parameters", null) != null

  # With no version, a database stays in its group, and a new one may be of another family.
  parameter_group = var.engine_version == null ? null : one(concat(aws_db_parameter_group.this[*].name, aws_rds_cluster_parameter_group.this[*].name))
}

# A group that is in use cannot be deleted, so a new major version's has another name and comes first.
resource "aws_db_parameter_group" "this" {
  count = local.has_group && !local.aurora ? 1 : 0

  name   = "${var.name}-${replace(local.family, ".", "-")}"
  family = local.family
  tags   = var.tags

  dynamic "parameter" {
    for_each = local.parameters

    content {
      name         = parameter.key
      value        = parameter.value.value
      apply_method = parameter.value.apply_method
    }
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_rds_cluster_parameter_group" "this" {
  count = local.has_group && local.aurora ? 1 : 0

  name   = "${var.name}-${replace(local.family, ".", "-")}"
  family = local.family
  tags   = var.tags

  dynamic "parameter" {
    for_each = local.parameters

    content {
      name         = parameter.key
      value        = parameter.value.value
      apply_method = parameter.value.apply_method
    }
  }

  lifecycle {
    create_before_destroy = true
  }
}
