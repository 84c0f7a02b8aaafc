provider "google" {
  credentials = ["credentials", "access_token", "external_credentials"]
  took_effect = ["(?i)\\bwaiting (for|to)\\b", "(?i)\\berror (when )?reading\\b"]

  stable_ephemeral = ["google_secret_manager_secret_version"]

  # The provider itself refuses these deletes.
  protection "deletion_protection" {
    types = ["google_sql_database_instance", "google_spanner_database", "google_bigtable_instance", "google_bigquery_table", "google_container_cluster"]
    when  = self.deletion_protection
  }

  error "new_api" {
    class    = "not_ready"
    match    = ["has not been used in project"]
    after    = ["dependency", "provider_dependency"]
    within   = "5m"
    awaits   = "a newly enabled Google API to become usable"
    timeout  = "5m"
    rejected = true
  }

  error "new_service_account" {
    class    = "not_ready"
    match    = ["(?i)service account \\S+ does not exist"]
    after    = ["dependency"]
    awaits   = "a new service account to spread through IAM"
    rejected = true
  }

  error "minted_key" {
    class    = "not_ready"
    match    = ["Invalid JWT Signature"]
    after    = ["credentials_read", "provider_dependency"]
    within   = "1m"
    awaits   = "a new service account key to spread through IAM"
    rejected = true
  }

  error "dead_credentials" {
    class    = "dead_credentials"
    match    = ["\\b(invalid_grant|invalid_rapt)\\b", "Error 401: Request had invalid authentication credentials"]
    rejected = true
  }

  error "rate_limit" {
    class    = "throttled"
    match    = ["Error 429\\b"]
    awaits   = "Google's rate limit to lift"
    pause    = "5s"
    rejected = true
  }

  error "busy" {
    class    = "throttled"
    match    = ["\\boperationInProgress\\b"]
    awaits   = "another operation on the object to end"
    timeout  = "10m"
    rejected = true
  }
}
