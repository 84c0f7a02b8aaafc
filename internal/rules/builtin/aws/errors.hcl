provider "aws" {
  # A create is several requests, and some resources return no state when a later one fails.
  took_effect = [
    "(?i)\\bwaiting for\\b",
    "(?i)(^|: )(reading|setting|tagging|listing tags) ",
    "operation error [^:]+: (Describe|Get|List|Head|Tag|AddTags|CreateTags)\\w*,",
  ]

  # The provider retries throttling, and some lag, by itself. A timeout counts from the
  # first attempt, so a call that has used it up in the provider is not made again.

  error "new_linked_role" {
    class    = "not_ready"
    match    = ["(?i)(assume|enable|create) (the |a )?service[- ]linked role", "ServiceLinkedRole(NotFound|CreationNotPermitted)"]
    after    = ["prerequisite"]
    within   = "5m"
    awaits   = "the new service-linked role to spread through IAM"
    timeout  = "3m"
    rejected = true
  }

  error "no_linked_role" {
    class    = "fatal"
    match    = ["(?i)(assume|enable|create) (the |a )?service[- ]linked role", "ServiceLinkedRole(NotFound|CreationNotPermitted)"]
    rejected = true
    advice   = "The service's linked role is missing from this account. An administrator can make it with `aws iam create-service-linked-role`."
  }

  error "new_access_key" {
    class    = "not_ready"
    match    = ["\\b(InvalidClientTokenId|UnrecognizedClientException|InvalidAccessKeyId|AuthFailure):"]
    after    = ["provider_dependency"]
    awaits   = "the provider's new access key to spread through IAM"
    timeout  = "1m"
    rejected = true
  }

  # Vault and its like make a key at each read. One that is still refused after this is dead.
  error "minted_access_key" {
    class    = "not_ready"
    match    = ["\\b(InvalidClientTokenId|UnrecognizedClientException|InvalidAccessKeyId):", "AuthFailure: AWS was not able to validate"]
    after    = ["credentials_read"]
    within   = "45s"
    awaits   = "the access key that was just read to spread through IAM"
    timeout  = "1m"
    rejected = true
  }

  error "dead_credentials" {
    class = "dead_credentials"
    match = [
      "\\b(ExpiredToken|ExpiredTokenException|RequestExpired|TokenRefreshRequired):",
      "\\b(InvalidClientTokenId|UnrecognizedClientException|InvalidAccessKeyId|SignatureDoesNotMatch):",
      "AuthFailure: AWS was not able to validate",
      "SSO session has expired|cached SSO token is expired|refresh cached SSO token failed",
      "GetRoleCredentials\\b.*\\bUnauthorizedException\\b",
    ]
    rejected = true
  }

  # EC2 also gives this code for an image or an address that belongs to someone else.
  error "auth_failure" {
    class     = "dead_credentials"
    match     = ["\\bAuthFailure:"]
    ambiguous = true
    rejected  = true
  }

  error "new_role" {
    class      = "not_ready"
    operations = ["configure"]
    match      = ["(?i)(Cannot assume IAM Role|cannot be assumed).*AccessDenied"]
    after      = ["provider_dependency"]
    awaits     = "the provider's new role to spread through IAM"
    rejected   = true
    advice     = "Check that the role's trust policy allows this caller."
  }

  error "wrong_role" {
    class      = "fatal"
    operations = ["configure"]
    match      = ["(?i)(Cannot assume IAM Role|cannot be assumed).*AccessDenied"]
    rejected   = true
    advice     = "Check that the role exists and that its trust policy allows this caller. If this configuration makes the role, refer to it from the provider block or list it in depends_on."
  }

  error "new_instance" {
    class    = "not_ready"
    match    = ["\\bInvalidInstanceID\\.NotFound:"]
    after    = ["dependency"]
    awaits   = "a new EC2 instance to become visible"
    rejected = true
  }

  error "new_policy" {
    class    = "not_ready"
    match    = ["\\b(AccessDenied|AccessDeniedException|UnauthorizedOperation|AuthorizationError|api error Forbidden):", "is not authorized to perform"]
    after    = ["provider_dependency"]
    awaits   = "the provider's new permissions to spread through IAM"
    rejected = true
    advice   = "Check that the policies of the provider's role allow this action."
  }

  error "still_in_use" {
    class      = "not_ready"
    operations = ["delete"]
    match      = ["\\bDependencyViolation:"]
    awaits     = "AWS to release what still uses the object"
    rejected   = true
    advice     = "Something outside this configuration may still use it."
  }

  error "throttled" {
    class = "throttled"
    match = [
      "\\b(Throttling|ThrottlingException|ThrottledException|RequestThrottled|RequestThrottledException):",
      "\\b(RequestLimitExceeded|TooManyRequestsException|SlowDown):",
    ]
    awaits   = "AWS to stop throttling requests"
    pause    = "2s"
    rejected = true
  }

  error "secret_deleted" {
    class      = "fatal"
    operations = ["create"]
    match      = ["a secret with this name is already scheduled for deletion"]
    advice     = "A deleted secret holds its name until its recovery window ends. Choose another name, or restore the secret with `aws secretsmanager restore-secret` and import it."
  }

  error "name_taken" {
    class      = "fatal"
    operations = ["create"]
    match      = ["\\b(ResourceExistsException|\\w+AlreadyExists(Fault|Exception)?|BucketAlreadyOwnedByYou)\\b"]
    advice     = "The name is taken. Choose another, or take the object over with an import block or `corbel import`."
  }

  # The object was asked for, whatever went wrong while the provider waited for it.
  error "unfinished" {
    class      = "uncertain"
    operations = ["create"]
    match      = ["(?i)(^|: )waiting for\\b"]
  }

  # Services word this in countless ways. What they share is the subject, and that the object refers to something new in IAM.
  error "new_principal" {
    class      = "not_ready"
    operations = ["create", "update"]
    match      = ["(?i)StatusCode: 4\\d\\d\\b.*([ :'\"](principals?|roles?|profiles?|assumed?)([ .,:'\"]|$)|(role|profile) ?(arn|name)|:(role|instance-profile)/|(?-i:[a-z](Role|Principal|Profile)))"]
    unless = [
      "\\b(AccessDenied|AccessDeniedException|UnauthorizedOperation|AuthorizationError):.*\\bUser: \\S+ is not authorized to perform",
      "LimitExceeded|QuotaExceeded|failed to satisfy constraint|should not specify a principal|prohibited field",
      # It is a policy or a managed one's path that is wrong, though its name may end in Role.
      "Policy \\S+ does not exist or is not attachable",
    ]
    after    = ["dependency", "prerequisite"]
    awaits   = "a new role, user or profile to spread through IAM"
    rejected = true
    advice   = "Check its trust policy and its permissions."

    cause {
      types = ["aws_iam_*", "awscc_iam_*", "aws_cloudfront_origin_access_identity", "aws_cloudformation_stack"]
    }
  }

  # EC2 sends this as a server error, but has started nothing.
  error "no_capacity" {
    class    = "fatal"
    match    = ["\\bInsufficient\\w*Capacity(Fault|Exception)?:"]
    rejected = true
    advice   = "AWS has no capacity for this now. Try again later, or choose another zone or type."
  }

  error "server_error" {
    class = "uncertain"
    match = ["\\b(InternalFailure|InternalError|InternalServiceError|RequestTimeout|RequestTimeoutException):", "StatusCode: (408|5[0-9][0-9])\\b"]
  }

  # AWS answered, so words such as "timed out" in its message are not about this call.
  error "refused" {
    class = "fatal"
    match = ["https response error StatusCode: 4[0-9][0-9]\\b"]
  }
}
