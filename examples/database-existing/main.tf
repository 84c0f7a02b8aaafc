# Brings a running cluster, its master and its user "app" under the module. No
# password changes, and nothing is replaced. Give the passwords to the first apply:
#
#   TF_VAR_passwords='{ boss = "...", app = "..." }' corbel apply

variable "passwords" {
  type      = map(string)
  default   = {}
  sensitive = true
  ephemeral = true
}

variable "network" {
  description = "Where the cluster is now."
  type        = object({ vpc_id = string, subnet_ids = list(string), security_group_ids = list(string) })
}

import {
  to = module.database.aws_rds_cluster.this[0]
  id = "legacy"
}

import {
  to = module.database.aws_rds_cluster_instance.this[0]
  id = "legacy-writer"
}

module "database" {
  source = "corbel/database/aws"

  name            = "legacy"
  engine          = "aurora-postgresql"
  master_username = "boss"
  vpc_id          = var.network.vpc_id
  subnet_ids      = var.network.subnet_ids

  existing = {
    instance_identifiers = ["legacy-writer"]
    security_group_ids   = var.network.security_group_ids
    publicly_accessible  = false
  }
  present_passwords = var.passwords

  users = { app = {} }

  # A client that still has a password of its own must read the secret before that
  # rotates. Here the users' have 90 days, and the master's is left as it is.
  rotation = { days = 90, master = false }
}
