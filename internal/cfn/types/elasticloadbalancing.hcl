type "AWS::ElasticLoadBalancingV2::LoadBalancer" {
  ref = self.arn
  attributes = {
    LoadBalancerArn       = self.arn
    LoadBalancerName      = self.name
    LoadBalancerFullName  = self.arn_suffix
    DNSName               = self.dns_name
    CanonicalHostedZoneID = self.zone_id
  }
  replaced_by = ["Name", "Type", "Scheme"]
  keyed       = ["LoadBalancerAttributes"]

  resource "aws_lb" {
    name                             = name(Name, 32)
    load_balancer_type               = Type
    internal                         = Scheme == "internal"
    ip_address_type                  = or(IpAddressType, "ipv4")
    subnets                          = Subnets
    security_groups                  = SecurityGroups
    enable_deletion_protection       = LoadBalancerAttributes["deletion_protection.enabled"]
    idle_timeout                     = LoadBalancerAttributes["idle_timeout.timeout_seconds"]
    enable_http2                     = LoadBalancerAttributes["routing.http2.enabled"]
    drop_invalid_header_fields       = LoadBalancerAttributes["routing.http.drop_invalid_header_fields.enabled"]
    enable_cross_zone_load_balancing = LoadBalancerAttributes["load_balancing.cross_zone.enabled"]
    tags                             = tags(Tags)
  }
}

type "AWS::ElasticLoadBalancingV2::TargetGroup" {
  ref         = self.arn
  attributes  = { TargetGroupArn = self.arn, TargetGroupName = self.name, TargetGroupFullName = self.arn_suffix }
  replaced_by = ["Name", "VpcId", "TargetType", "Protocol", "ProtocolVersion", "Port"]
  keyed       = ["TargetGroupAttributes"]

  resource "aws_lb_target_group" {
    stays = matches(or(HealthCheckProtocol, Protocol), "^HTTP") ? null : ["health_check.path", "health_check.matcher"]
    resets = {
      protocol_version              = "HTTP1"
      load_balancing_algorithm_type = "round_robin"
      "health_check.matcher"        = self.protocol_version == "GRPC" ? "12" : self.protocol == "HTTP" || self.protocol == "HTTPS" ? "200" : "200-399"
      "health_check.timeout"        = self.protocol == "HTTP" || self.protocol == "HTTPS" ? 5 : 10
      stickiness                    = [{ enabled = false, type = self.stickiness[0].type }]
    }

    name                          = name(Name, 32)
    vpc_id                        = VpcId
    target_type                   = TargetType
    protocol                      = Protocol
    protocol_version              = ProtocolVersion
    port                          = Port
    deregistration_delay          = TargetGroupAttributes["deregistration_delay.timeout_seconds"]
    slow_start                    = TargetGroupAttributes["slow_start.duration_seconds"]
    load_balancing_algorithm_type = TargetGroupAttributes["load_balancing.algorithm.type"]
    tags                          = tags(Tags)

    health_check {
      if                  = TargetType != "lambda"
      enabled             = HealthCheckEnabled
      protocol            = or(HealthCheckProtocol, matches(Protocol, "^HTTP") ? "HTTP" : "TCP")
      port                = HealthCheckPort
      path                = or(HealthCheckPath, matches(or(HealthCheckProtocol, Protocol), "^HTTP") && ProtocolVersion != "GRPC" ? "/" : null)
      matcher             = or(Matcher.HttpCode, Matcher.GrpcCode)
      interval            = HealthCheckIntervalSeconds
      timeout             = HealthCheckTimeoutSeconds
      healthy_threshold   = or(HealthyThresholdCount, 5)
      unhealthy_threshold = or(UnhealthyThresholdCount, 2)
    }

    stickiness {
      if              = TargetGroupAttributes["stickiness.enabled"] != null
      enabled         = TargetGroupAttributes["stickiness.enabled"]
      type            = or(TargetGroupAttributes["stickiness.type"], matches(Protocol, "^HTTP") ? "lb_cookie" : "source_ip")
      cookie_duration = TargetGroupAttributes["stickiness.lb_cookie.duration_seconds"]
    }
  }
}

type "AWS::ElasticLoadBalancingV2::Listener" {
  ref         = self.arn
  attributes  = { ListenerArn = self.arn }
  replaced_by = ["LoadBalancerArn"]

  resource "aws_lb_listener" {
    stays  = ["default_action.order", matches(Protocol, "^(HTTPS|TLS)$") ? null : "ssl_policy"]
    resets = { ssl_policy = "ELBSecurityPolicy-2016-08" }

    load_balancer_arn = LoadBalancerArn
    protocol          = Protocol
    port              = Port
    ssl_policy        = SslPolicy
    certificate_arn   = Certificates[0].CertificateArn
    tags              = tags(Tags)

    default_action {
      from             = DefaultActions
      type             = Type
      order            = Order
      target_group_arn = TargetGroupArn

      redirect {
        from        = RedirectConfig
        status_code = StatusCode
        protocol    = Protocol
        host        = Host
        port        = Port
        path        = Path
        query       = Query
      }

      fixed_response {
        from         = FixedResponseConfig
        status_code  = StatusCode
        content_type = or(ContentType, "text/plain")
        message_body = MessageBody
      }
    }
  }
}
