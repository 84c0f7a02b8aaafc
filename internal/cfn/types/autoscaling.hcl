type "AWS::ApplicationAutoScaling::ScalableTarget" {
  ref         = "${self.resource_id}|${self.scalable_dimension}|${self.service_namespace}"
  replaced_by = ["ResourceId", "ScalableDimension", "ServiceNamespace"]

  resource "aws_appautoscaling_target" {
    stays = ["role_arn"] # the service takes its linked role in place of any other

    service_namespace  = ServiceNamespace
    resource_id        = ResourceId
    scalable_dimension = ScalableDimension
    min_capacity       = MinCapacity
    max_capacity       = MaxCapacity
    role_arn           = RoleARN
  }
}

type "AWS::ApplicationAutoScaling::ScalingPolicy" {
  ref         = self.arn
  attributes  = { Arn = self.arn }
  replaced_by = ["PolicyName", "ScalingTargetId", "ResourceId", "ScalableDimension", "ServiceNamespace"]

  resource "aws_appautoscaling_policy" {
    name               = PolicyName
    policy_type        = PolicyType
    resource_id        = or(ResourceId, split(ScalingTargetId, "|")[0])
    scalable_dimension = or(ScalableDimension, split(ScalingTargetId, "|")[1])
    service_namespace  = or(ServiceNamespace, split(ScalingTargetId, "|")[2])

    target_tracking_scaling_policy_configuration {
      from               = TargetTrackingScalingPolicyConfiguration
      target_value       = TargetValue
      disable_scale_in   = DisableScaleIn
      scale_in_cooldown  = ScaleInCooldown
      scale_out_cooldown = ScaleOutCooldown

      predefined_metric_specification {
        from                   = PredefinedMetricSpecification
        predefined_metric_type = PredefinedMetricType
        resource_label         = ResourceLabel
      }
    }

    step_scaling_policy_configuration {
      from                     = StepScalingPolicyConfiguration
      adjustment_type          = AdjustmentType
      cooldown                 = Cooldown
      metric_aggregation_type  = MetricAggregationType
      min_adjustment_magnitude = MinAdjustmentMagnitude

      step_adjustment {
        from                        = StepAdjustments
        metric_interval_lower_bound = MetricIntervalLowerBound
        metric_interval_upper_bound = MetricIntervalUpperBound
        scaling_adjustment          = ScalingAdjustment
      }
    }
  }
}
