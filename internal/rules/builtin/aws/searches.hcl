provider "aws" {
  # A data source serves where there is one, since list resources came only in version 6.

  # The service chooses the id of these.

  search "aws_vpc" {
    data_source = "aws_vpcs"
    config      = { region = self.region }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    same        = ["cidr_block", "tags_all"]
    later       = ["enable_*"]
    doubles     = true
  }

  search "aws_subnet" {
    data_source = "aws_subnets"
    config      = { region = self.region, filter = [{ name = "vpc-id", values = [self.vpc_id] }] }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    same        = ["cidr_block", "ipv6_cidr_block", "availability_zone", "tags_all"]
    later       = ["enable_*", "map_*", "assign_ipv6_address_on_creation", "customer_owned_ipv4_pool", "private_dns_hostname_type_on_launch"]
  }

  search "aws_route_table" {
    data_source = "aws_route_tables"
    config      = { region = self.region, vpc_id = self.vpc_id }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    when        = length(coalesce(found.route, [])) <= length(coalesce(self.route, []))
    same        = ["tags_all"]
    later       = ["route", "propagating_vgws"]
  }

  search "aws_internet_gateway" {
    config  = { region = self.region }
    when    = found.vpc_id == null || found.vpc_id == self.vpc_id
    same    = ["tags_all"]
    later   = ["vpc_id"]
    doubles = true
  }

  search "aws_eip" {
    data_source = "aws_eips"
    config      = { region = self.region }
    ids         = result.allocation_ids
    id_suffix   = prefixed("@", self.region)
    when = (
      found.association_id == null ||
      self.instance != null && found.instance == self.instance ||
      self.network_interface != null && found.network_interface == self.network_interface
    )
    same    = ["tags_all"]
    later   = ["instance", "network_interface", "associate_with_private_ip"]
    doubles = true
  }

  search "aws_nat_gateway" {
    data_source = "aws_nat_gateways"
    config      = { region = self.region, filter = [{ name = "state", values = ["pending", "available"] }] }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    same        = ["subnet_id", "connectivity_type", "tags_all"]
    later       = ["secondary_*"]
  }

  # A new group lets all traffic out, until the create's second request.
  search "aws_security_group" {
    data_source = "aws_security_groups"
    config      = { region = self.region, filter = self.vpc_id == null ? null : [{ name = "vpc-id", values = [self.vpc_id] }] }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    when        = self.name != null || found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created     = self.name != null ? null : regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
    same        = ["name", "description", "tags_all"]
    later       = ["ingress", "egress"]
    clears      = ["egress"]
  }

  search "aws_vpc_security_group_ingress_rule" {
    also        = ["aws_vpc_security_group_egress_rule"]
    data_source = "aws_vpc_security_group_rules"
    config      = { region = self.region, filter = [{ name = "group-id", values = [self.security_group_id] }] }
    ids         = result.ids
    id_suffix   = prefixed("@", self.region)
    same        = ["cidr_ipv4", "cidr_ipv6", "prefix_list_id", "referenced_security_group_id", "ip_protocol", "from_port", "to_port"]
  }

  search "aws_instance" {
    config = { region = self.region, filter = self.subnet_id == null ? null : [{ name = "subnet-id", values = [self.subnet_id] }] }
    same   = ["instance_type", "key_name", "tags_all"]
    later  = ["source_dest_check", "volume_tags", "root_block_device", "ebs_block_device", "iam_instance_profile", "monitoring"]

    created_source = "aws_instance"
    created_config = { instance_id = found.id, region = self.region }
    created        = result.launch_time
  }

  search "aws_launch_template" {
    config  = { region = self.region }
    when    = self.name != null || found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created = self.name != null ? null : regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
    same    = ["name", "tags_all"]
  }

  search "aws_kms_key" {
    config  = { region = self.region }
    when    = found.description == self.description
    same    = ["key_usage", "customer_master_key_spec", "multi_region", "tags_all"]
    later   = ["enable_key_rotation", "rotation_period_in_days", "is_enabled"]
    doubles = true

    created_source = "aws_kms_key"
    created_config = { key_id = found.id, region = self.region }
    created        = result.creation_date
  }

  search "aws_route53_zone" {
    data_source = "aws_route53_zones"
    ids         = result.ids
    when        = (length(found.vpc) > 0) == (length(self.vpc) > 0)
    same        = ["name", "comment"]
    later       = ["vpc", "tags", "tags_all", "enable_accelerated_recovery"]
  }

  # An import would store a write-only value. Such a version is written again, which only moves the label.
  search "aws_secretsmanager_secret_version" {
    data_source = "aws_secretsmanager_secret_versions"
    config      = { region = self.region, secret_id = self.secret_id }
    ids         = [for v in coalesce(result.versions, []) : "${self.secret_id}|${v.version_id}"]
    id_suffix   = prefixed("@", self.region)
    not_found   = ["ResourceNotFoundException"]
    when        = self.secret_string_wo_version == null
    same        = ["secret_string", "secret_binary"]
    later       = ["version_stages"]
  }

  # A data source gives only the newest of these versions. The others are numbered, and a deleted one reads as absent.

  search "aws_ecs_task_definition" {
    data_source = "aws_ecs_task_definition"
    config      = { region = self.region, task_definition = self.family }
    ids         = [for n in range(result.revision, result.revision - 100) : "${regex("^.*:", result.arn)}${n}" if n > 0]
    not_found   = ["Unable to describe task definition", "couldn't find resource"]
    key         = "arn" # its id is its family
    same        = ["container_definitions", "cpu", "memory", "execution_role_arn", "task_role_arn", "tags_all"]
  }

  # Others may publish to the same layer, and only a hash shows whose code a version has.
  search "aws_lambda_layer_version" {
    data_source = "aws_lambda_layer_version"
    config      = { region = self.region, layer_name = self.layer_name }
    ids         = [for n in range(result.version, result.version - 100) : "${result.layer_arn}:${n}" if n > 0]
    id_suffix   = prefixed("@", self.region)
    not_found   = ["ResourceNotFoundException", "empty (response|result)"]
    when        = self.source_code_hash == null || found.code_sha256 == self.source_code_hash
    sure        = self.source_code_hash != null || found.version == "1"
    same        = ["description", "license_info"]
    created     = replace(found.created_date, "+0000", "Z")
  }

  search "aws_api_gateway_deployment" {
    action  = "aws_api_deployments"
    config  = { region = self.region, api = self.rest_api_id }
    same    = ["description"]
    created = found.created_date
  }

  # These have a lookup for when they are given a name. Otherwise the provider makes
  # one of a prefix, the time and a counter, and a read takes the prefix from it again.

  search "aws_iam_role" {
    data_source = "aws_iam_roles"
    config      = { name_regex = "^\\Q${coalesce(self.name_prefix, "terraform-")}\\E", path_prefix = self.path }
    ids         = result.names
    when        = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created     = found.create_date
  }

  search "aws_iam_policy" {
    also    = ["aws_db_subnet_group", "aws_sns_topic"]
    config  = { region = self.region, path_prefix = self.path }
    when    = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created = regex("(\\d{14})\\d{4}[0-9a-f]{8}(\\.fifo)?$", found.name)[0]
  }

  search "aws_iam_role_policy" {
    config    = { role_name = self.role }
    not_found = ["NoSuchEntity"]
    when      = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created   = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
  }

  search "aws_iam_instance_profile" {
    action  = "aws_instance_profiles"
    config  = { prefix = coalesce(self.name_prefix, "terraform-"), path = self.path }
    when    = found.name_prefix == coalesce(self.name_prefix, "terraform-") && (found.role == null || found.role == self.role)
    created = found.create_date
  }

  search "aws_s3_bucket" {
    config  = { region = self.region }
    when    = found.bucket_prefix == coalesce(self.bucket_prefix, "terraform-")
    created = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.bucket)[0]
    later   = ["tags", "tags_all"]
  }

  search "aws_cloudwatch_log_group" {
    data_source = "aws_cloudwatch_log_groups"
    config      = { region = self.region, log_group_name_prefix = coalesce(self.name_prefix, "terraform-") }
    ids         = result.log_group_names
    id_suffix   = prefixed("@", self.region)
    when        = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created     = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
  }

  search "aws_secretsmanager_secret" {
    data_source = "aws_secretsmanager_secrets"
    config      = { region = self.region, filter = [{ name = "name", values = [coalesce(self.name_prefix, "terraform-")] }] }
    ids         = result.arns
    when        = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created     = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
  }

  search "aws_sqs_queue" {
    data_source = "aws_sqs_queues"
    config      = { region = self.region, queue_name_prefix = coalesce(self.name_prefix, "terraform-") }
    ids = [
      for url in coalesce(result.queue_urls, []) :
      self.region == null || can(regex("^https://sqs\\.", url)) ? url : "https://sqs.${self.region}.amazonaws.com${regex("/[^/]+/[^/]+$", url)}"
    ]
    id_suffix = prefixed("@", self.region)
    when      = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created   = regex("(\\d{14})\\d{4}[0-9a-f]{8}(\\.fifo)?$", found.name)[0]
  }

  search "aws_kms_alias" {
    config  = { region = self.region }
    when    = found.name_prefix == coalesce(self.name_prefix, "alias/")
    created = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
  }

  # The list resource knows only the default bus.
  search "aws_cloudwatch_event_rule" {
    config  = coalesce(self.event_bus_name, "default") == "default" ? { region = self.region } : null
    when    = found.name_prefix == coalesce(self.name_prefix, "terraform-")
    created = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.name)[0]
  }

  search "aws_cloudwatch_event_target" {
    config    = { region = self.region, rule = self.rule, event_bus_name = coalesce(self.event_bus_name, "default") }
    not_found = ["ResourceNotFoundException"]
    when      = can(regex("^terraform-", found.target_id))
    created   = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.target_id)[0]
    same      = ["arn"]
  }

  search "aws_lambda_permission" {
    config    = { region = self.region, function_name = self.function_name, qualifier = self.qualifier }
    not_found = ["ResourceNotFoundException", "couldn't find resource"]
    when      = found.statement_id_prefix == coalesce(self.statement_id_prefix, "terraform-")
    created   = regex("(\\d{14})\\d{4}[0-9a-f]{8}$", found.statement_id)[0]
    same      = ["action", "source_arn"]
  }
}
