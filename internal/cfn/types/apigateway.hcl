type "AWS::ApiGateway::RestApi" {
  ref        = self.id
  attributes = { RestApiId = self.id, RootResourceId = self.root_resource_id }

  resource "aws_api_gateway_rest_api" {
    # The provider takes an empty description for none.
    resets = { description = " ", binary_media_types = [], minimum_compression_size = "-1" }

    name                         = Name
    description                  = Description
    api_key_source               = or(ApiKeySourceType, "HEADER")
    binary_media_types           = BinaryMediaTypes
    disable_execute_api_endpoint = or(DisableExecuteApiEndpoint, false)
    minimum_compression_size     = MinimumCompressionSize
    tags                         = tags(Tags)

    endpoint_configuration {
      types            = or(EndpointConfiguration.Types, [aws.Partition == "aws" ? "EDGE" : "REGIONAL"])
      vpc_endpoint_ids = EndpointConfiguration.VpcEndpointIds
    }
  }
}

type "AWS::ApiGateway::Account" {
  resource "aws_api_gateway_account" {
    cloudwatch_role_arn = CloudWatchRoleArn
  }
}

type "AWS::ApiGateway::Resource" {
  ref         = self.id
  attributes  = { ResourceId = self.id }
  replaced_by = ["RestApiId", "ParentId", "PathPart"]

  resource "aws_api_gateway_resource" {
    rest_api_id = RestApiId
    parent_id   = ParentId
    path_part   = PathPart
  }
}

type "AWS::ApiGateway::Method" {
  replaced_by = ["RestApiId", "ResourceId", "HttpMethod"]

  resource "aws_api_gateway_method" {
    rest_api_id          = RestApiId
    resource_id          = ResourceId
    http_method          = HttpMethod
    authorization        = or(AuthorizationType, "NONE")
    authorizer_id        = AuthorizerId
    authorization_scopes = AuthorizationScopes
    api_key_required     = ApiKeyRequired
    operation_name       = OperationName
    request_models       = RequestModels
    request_parameters   = RequestParameters
    request_validator_id = RequestValidatorId
  }

  resource "aws_api_gateway_integration" "integration" {
    from    = Integration
    setting = true

    rest_api_id             = self.rest_api_id
    resource_id             = self.resource_id
    http_method             = self.http_method
    type                    = Type
    integration_http_method = IntegrationHttpMethod
    uri                     = Uri
    credentials             = Credentials
    connection_type         = ConnectionType
    connection_id           = ConnectionId
    content_handling        = ContentHandling
    passthrough_behavior    = or(PassthroughBehavior, "WHEN_NO_MATCH")
    request_parameters      = RequestParameters
    request_templates       = RequestTemplates
    cache_key_parameters    = CacheKeyParameters
    cache_namespace         = CacheNamespace
    timeout_milliseconds    = TimeoutInMillis
  }

  resource "aws_api_gateway_method_response" "response" {
    from     = MethodResponses
    keyed_by = StatusCode
    setting  = true

    rest_api_id         = self.rest_api_id
    resource_id         = self.resource_id
    http_method         = self.http_method
    status_code         = StatusCode
    response_models     = ResponseModels
    response_parameters = ResponseParameters
  }

  resource "aws_api_gateway_integration_response" "reply" {
    from           = Integration.IntegrationResponses
    keyed_by       = StatusCode
    after_siblings = true
    setting        = true

    rest_api_id         = self.rest_api_id
    resource_id         = self.resource_id
    http_method         = self.http_method
    status_code         = StatusCode
    selection_pattern   = SelectionPattern
    content_handling    = ContentHandling
    response_parameters = ResponseParameters
    response_templates  = ResponseTemplates
  }
}

type "AWS::ApiGateway::Deployment" {
  ref         = self.id
  attributes  = { DeploymentId = self.id }
  replaced_by = ["RestApiId"]

  resource "aws_api_gateway_deployment" {
    rest_api_id = RestApiId
    description = Description
  }
}

type "AWS::ApiGateway::Stage" {
  ref         = self.stage_name
  replaced_by = ["RestApiId", "StageName"]

  refuse {
    from    = MethodSettings
    if      = ResourcePath != "/*" || HttpMethod != "*"
    because = "MethodSettings are supported only for all methods at once"
  }

  resource "aws_api_gateway_stage" {
    rest_api_id          = RestApiId
    deployment_id        = DeploymentId
    stage_name           = StageName
    description          = Description
    variables            = Variables
    xray_tracing_enabled = TracingEnabled
    tags                 = tags(Tags)

    access_log_settings {
      from            = AccessLogSetting
      destination_arn = DestinationArn
      format          = Format
    }
  }

  resource "aws_api_gateway_method_settings" "settings" {
    from    = MethodSettings
    setting = true

    rest_api_id = self.rest_api_id
    stage_name  = self.stage_name
    method_path = "*/*"

    settings {
      logging_level          = or(LoggingLevel, "OFF")
      data_trace_enabled     = or(DataTraceEnabled, false)
      metrics_enabled        = or(MetricsEnabled, false)
      throttling_burst_limit = ThrottlingBurstLimit
      throttling_rate_limit  = ThrottlingRateLimit
    }
  }
}
