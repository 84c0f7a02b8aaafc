variable "name" {
  description = "Names the database, and prefixes everything else."
  type        = string

  validation {
    condition     = can(regex("^[a-z](-?[a-z0-9])*$", var.name)) && length(var.name) <= 40
    error_message = "The name must start with a letter, and have at most 40 lower-case letters, digits and single hyphens."
  }
}

variable "engine" {
  description = "An aurora- engine gives a cluster; the others give one instance."
  type        = string
  default     = "postgres"

  validation {
    condition     = contains(["postgres", "mysql", "mariadb", "aurora-postgresql", "aurora-mysql"], var.engine)
    error_message = "The engine must be postgres, mysql, mariadb, aurora-postgresql or aurora-mysql."
  }
}

variable "engine_version" {
  description = "By default, AWS's choice. A later one upgrades the database, also to a new major version."
  type        = string
  default     = null
}

variable "instance_class" {
  description = "By default, db.t4g.medium, or what each instance of an existing database has."
  type        = string
  default     = null
}

variable "serverless" {
  description = "Makes an Aurora cluster's instances Serverless v2, with capacities in ACUs. A minimum of 0 lets them pause."
  type = object({
    min_capacity             = optional(number, 0.5)
    max_capacity             = number
    seconds_until_auto_pause = optional(number)
  })
  default = null

  validation {
    condition     = var.serverless == null || startswith(var.engine, "aurora-")
    error_message = "Only an aurora- engine can be serverless."
  }

  validation {
    condition     = try(var.serverless.min_capacity <= var.serverless.max_capacity, true)
    error_message = "The min_capacity must not be above the max_capacity."
  }
}

variable "instances" {
  description = "Instances in a cluster, besides readers. Outside Aurora, more than one means Multi-AZ. By default, one."
  type        = number
  default     = null

  validation {
    condition     = var.instances == null ? true : var.instances >= 1 && floor(var.instances) == var.instances
    error_message = "There must be a whole number of instances, at least one."
  }
}

variable "readers" {
  description = "Further instances of a cluster. Outside Aurora, read replicas."
  type        = number
  default     = 0
  nullable    = false

  validation {
    condition     = var.readers >= 0 && var.readers <= 15 && floor(var.readers) == var.readers
    error_message = "There must be a whole number of readers, from 0 to 15."
  }

  validation {
    condition     = var.readers == 0 || startswith(var.engine, "aurora-") || !var.managed_master_secret && var.backup_retention_days != 0
    error_message = "RDS makes no read replica of an instance that has a managed master secret, or no backups."
  }
}

variable "allocated_storage" {
  description = "In GiB: by default the last that was given, or else 20 or the snapshot's. Aurora ignores it."
  type        = number
  default     = null
}

variable "parameters" {
  description = "Dynamic parameters of the engine, for a parameter group of the database's own. Those that are removed are reset, and the group stays."
  type        = map(string)
  default     = null

  validation {
    condition     = var.parameters == null && var.static_parameters == null || local.given_family != null
    error_message = "A parameter group is for one major version, so parameters need an engine_version, such as 17 for PostgreSQL or 8.4 for MySQL."
  }
}

variable "static_parameters" {
  description = "Parameters that take effect at the next reboot."
  type        = map(string)
  default     = null
}

variable "snapshot_identifier" {
  description = "A snapshot to make the database from. Give its master_username too."
  type        = string
  default     = null
}

variable "existing" {
  description = "Describes a database that an import block brings in. It keeps its password, subnets, encryption and tags, and each setting that the call leaves out."
  type = object({
    security_group_ids   = list(string)
    publicly_accessible  = bool
    instance_identifiers = optional(list(string), [])
  })
  default = null

  validation {
    condition     = try(length(var.existing.instance_identifiers) > 0, true) || !startswith(var.engine, "aurora-")
    error_message = "List the existing cluster's instances in instance_identifiers, and import each."
  }
}

variable "present_passwords" {
  description = "By name, the passwords of an existing database's master and users. They are needed only until each is in its secret."
  type        = map(string)
  default     = {}
  nullable    = false
  sensitive   = true
  ephemeral   = true
}

variable "database_name" {
  type    = string
  default = "app"
}

variable "port" {
  description = "By default, the engine's."
  type        = number
  default     = null
}

variable "default_vpc" {
  description = "Whether to use the account's default VPC, in place of vpc_id and subnet_ids."
  type        = bool
  default     = false
  nullable    = false

  validation {
    condition     = var.default_vpc ? var.vpc_id == null && var.subnet_ids == null : var.vpc_id != null && var.subnet_ids != null
    error_message = "Give either vpc_id and subnet_ids, or default_vpc = true."
  }
}

variable "vpc_id" {
  type    = string
  default = null
}

variable "subnet_ids" {
  description = "Subnets in two or more zones."
  type        = list(string)
  default     = null
}

variable "private_endpoints" {
  description = "Whether to give the rotation function VPC endpoints of its own. It needs them unless its subnets reach AWS already. By default, only in the default VPC."
  type        = bool
  default     = null
}

variable "client_security_group_ids" {
  description = "Groups that may connect, under keys that are known when planning. With a proxy, they reach only the proxy."
  type        = map(string)
  default     = {}
}

variable "admin_cidr_blocks" {
  description = "Networks that may connect straight to the database. With users and no rotation, the machine that applies must be in one."
  type        = map(string)
  default     = {}
}

variable "master_username" {
  type    = string
  default = "dbadmin"
}

variable "managed_master_secret" {
  description = "Whether RDS keeps and rotates the master password, in a secret that has no connection keys."
  type        = bool
  default     = false
}

variable "users" {
  description = "Further logins, by name. See corbel_database_user. Rotation defaults to single behind a proxy, and otherwise to alternating."
  type = map(object({
    roles = optional(set(string))
    grants = optional(list(object({
      privileges = set(string)
      schema     = optional(string)
      table      = optional(string)
      sequence   = optional(string)
    })))
    rotation = optional(string)
  }))
  default = {}
}

variable "rotation" {
  description = "The schedule, and the function that rotates secrets and makes users; or null for neither. The function comes with Corbel."
  type = object({
    days         = optional(number, 30)
    master       = optional(bool, true)
    ca_bundle    = optional(string)
    package      = optional(string)
    architecture = optional(string)
  })
  default = {}
}

variable "proxy" {
  description = "Whether to put an RDS Proxy, with IAM authentication, before the database."
  type        = bool
  default     = false
}

variable "kms_key_arn" {
  description = "Encrypts the storage and the secrets. By default, AWS's keys do. An instance keeps the key of its snapshot."
  type        = string
  default     = null
}

variable "log_exports" {
  description = "Logs to send to CloudWatch, such as postgresql, or error and slowquery."
  type        = set(string)
  default     = null
}

variable "backup_retention_days" {
  description = "By default, 7."
  type        = number
  default     = null
}

variable "backup_window" {
  description = "In UTC, such as 03:00-04:00."
  type        = string
  default     = null
}

variable "maintenance_window" {
  description = "In UTC, such as sun:04:00-sun:05:00."
  type        = string
  default     = null
}

variable "apply_immediately" {
  description = "With false, a resize or an upgrade waits for the maintenance window, and shows in every plan until then. By default true, except for an existing database."
  type        = bool
  default     = null
}

variable "deletion_protection" {
  description = "By default, on unless the database is disposable. Turn it off to destroy one with a final snapshot."
  type        = bool
  default     = null
}

variable "disposable" {
  description = "Lets destroy leave nothing: no deletion protection, final snapshot or recovery window."
  type        = bool
  default     = false
}

variable "tags" {
  type    = map(string)
  default = {}
}
