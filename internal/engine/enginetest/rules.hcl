# Like AWS: accounts, roles that lag, and credentials that are checked at once.
provider "fake" {
  configure_checks_credentials = true
  wide_reads                   = true
  repeatable                   = ["fake_local"]
  harmless_replace             = ["fake_version"]
  stable_ephemeral             = ["fake_vault", "fake_thing"]
  not_servers                  = ["fake_version", "fake_local"]

  target {
    reads       = ["fake_identity"]
    fingerprint = "${data.fake_identity.result}/${coalesce(config.region, "home")}"
    stand_in    = { region = split("/", target.fingerprint)[1] }
  }

  error "new_role" {
    class      = "not_ready"
    operations = ["configure"]
    match      = ["cannot assume role"]
    after      = ["provider_dependency"]
    awaits     = "the new role to spread"
    rejected   = true
  }

  error "new_policy" {
    class    = "not_ready"
    match    = ["access denied"]
    after    = ["provider_dependency"]
    awaits   = "the new policy to spread"
    rejected = true
  }

  error "new_dependency" {
    class    = "not_ready"
    match    = ["not visible yet"]
    after    = ["dependency"]
    awaits   = "a new dependency to spread"
    rejected = true
  }

  error "new_principal" {
    class    = "not_ready"
    match    = ["principal"]
    after    = ["dependency"]
    awaits   = "a new principal to spread"
    rejected = true

    cause {
      types = ["fake_role"]
    }
  }

  error "new_linked_role" {
    class    = "not_ready"
    match    = ["no linked role"]
    after    = ["prerequisite"]
    awaits   = "the linked role to spread"
    rejected = true
  }

  error "busy" {
    class  = "not_ready"
    match  = ["still busy"]
    awaits = "the service to settle"
  }

  error "throttled" {
    class    = "throttled"
    match    = ["slow down"]
    awaits   = "the rate limit to lift"
    pause    = "5s"
    rejected = true
  }

  error "dead_token" {
    class    = "dead_credentials"
    match    = ["bad token"]
    rejected = true
  }

  lookup "fake_named" {
    name      = self.name
    import_id = self.name
    created   = self.created
  }

  lookup "fake_record" {
    name       = self.name
    overwrites = true
  }

  search "fake_table" {
    config  = { key = self.key }
    same    = ["label"]
    later   = ["value"]
    created = found.created
    doubles = true
  }

  lookup "fake_secret" {
    name        = self.name
    data_source = "fake_secret"
    data_config = { name = self.name }
    import_id   = result.result
    not_found   = ["no such secret"]
    created     = self.created
  }

  ready "cluster" {
    types  = ["fake_cluster"]
    when   = self.status == "active"
    failed = self.status == "failed"
  }

  protection "value" {
    types = ["fake_named"]
    when  = self.value == "protected"
  }

  delete_needs "value" {
    types = ["fake_named"]
    when  = self.key == "snapshot"
  }

  part "fake_thing" {
    of   = ["fake_named"]
    when = self.value == "inside ${owner.id}"
  }

  seed "fake_version" {
    arguments   = ["value"]
    data_source = "fake_secret"
    data_config = { name = self.key }
    not_found   = ["no such secret"]
  }

  recovery "fake_secret" {
    action  = "restore"
    params  = { name = self.name }
    id      = self.id
    window  = "720h"
    choices = "Choose another name, or purge it."
  }

  prerequisite "$role" {
    types       = ["fake_thing"]
    named_by    = "allow (?P<account>\\w+)/(?P<role>\\S+)"
    when        = match.account == split("/", target.fingerprint)[0]
    description = "the $role"
    action      = "linked_role"
    params      = { role = "$role" }
    command     = "fake create $role"
    missing     = ["no linked role"]
  }

  performs "fake_server" {
    action = "linked_role"
    when   = self.value != null && self.value == params.role
  }

  prerequisite "LinkedRole" {
    types       = ["fake_proxy"]
    description = "the linked role"
    action      = "linked_role"
    params      = {}
    made_by     = ["fake_server"]
    command     = "fake create-linked-role"
    missing     = ["no linked role"]
  }
}

# Like PostgreSQL: its objects live on a fake_server, whose id is the host.
provider "sql" {
  target {
    arguments   = ["host"]
    fingerprint = config.host
  }

  caches = true

  error "new_kind" {
    class  = "not_ready"
    match  = ["kind \\w+ is unknown"]
    after  = ["dependency"]
    awaits = "a new kind to be served"

    cause {
      types    = ["sql_thing"]
      when     = can(regex("kind ${self.value} ", error.text))
      anywhere = true
    }
  }

  lookup "sql_named" {
    name      = self.name
    import_id = self.name
  }
}

# Like Cloudflare: no fingerprint, and a dead token shows only in ordinary calls.
provider "dns" {
  stateless = true
  error "minted_key" {
    class    = "not_ready"
    match    = ["unknown key"]
    after    = ["credentials_read"]
    within   = "30s"
    awaits   = "a new key to spread"
    rejected = true
  }

  lookup "dns_cluster" {
    name         = self.id
    not_found    = ["no such object"]
    hides_errors = true
  }

  kubeconfig {
    paths   = env.DNS_KUBECONFIG
    rereads = true
  }

  error "dead_key" {
    class    = "dead_credentials"
    match    = ["unknown key"]
    rejected = true
  }

  error "dead_token" {
    class    = "dead_credentials"
    match    = ["bad token"]
    rejected = true
  }

  error "dead_or_denied" {
    class     = "dead_credentials"
    match     = ["forbidden"]
    ambiguous = true
    rejected  = true
  }
}
