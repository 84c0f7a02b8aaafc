type "AWS::ECS::Cluster" {
  ref         = self.name
  attributes  = { Arn = self.arn }
  replaced_by = ["ClusterName"]

  resource "aws_ecs_cluster" {
    resets = { setting = [{ name = "containerInsights", value = "disabled" }] }

    name = name(ClusterName, 255)
    tags = tags(Tags)

    setting {
      from  = ClusterSettings
      name  = Name
      value = Value
    }
  }
}

type "AWS::ECS::TaskDefinition" {
  ref        = self.arn
  attributes = { TaskDefinitionArn = self.arn }
  replaced_by = [
    "Family", "Cpu", "Memory", "NetworkMode", "RequiresCompatibilities", "ExecutionRoleArn", "TaskRoleArn",
    "ContainerDefinitions", "RuntimePlatform", "EphemeralStorage",
  ]

  # A new revision keeps its family, so that is no unique name.
  resource "aws_ecs_task_definition" {
    resets = { network_mode = "bridge" }

    family                   = or(Family, "${aws.StackName}-${logical_id}")
    cpu                      = Cpu
    memory                   = Memory
    network_mode             = NetworkMode
    requires_compatibilities = RequiresCompatibilities
    execution_role_arn       = ExecutionRoleArn
    task_role_arn            = TaskRoleArn
    container_definitions = json([for c in ContainerDefinitions : {
      name                   = text(c.Name)
      image                  = c.Image
      essential              = bool(c.Essential)
      cpu                    = number(c.Cpu)
      memory                 = number(c.Memory)
      memoryReservation      = number(c.MemoryReservation)
      entryPoint             = [for word in c.EntryPoint : text(word)]
      command                = [for word in c.Command : text(word)]
      workingDirectory       = c.WorkingDirectory
      user                   = text(c.User)
      readonlyRootFilesystem = bool(c.ReadonlyRootFilesystem)
      startTimeout           = number(c.StartTimeout)
      stopTimeout            = number(c.StopTimeout)
      environment            = [for e in c.Environment : { name = text(e.Name), value = text(e.Value) }]
      secrets                = [for s in c.Secrets : { name = text(s.Name), valueFrom = s.ValueFrom }]
      dependsOn              = [for d in c.DependsOn : { containerName = d.ContainerName, condition = d.Condition }]
      portMappings = [for p in c.PortMappings : {
        name          = p.Name
        containerPort = number(p.ContainerPort)
        hostPort      = number(p.HostPort)
        protocol      = p.Protocol
        appProtocol   = p.AppProtocol
      }]
      logConfiguration      = [for l in c.LogConfiguration : { logDriver = l.LogDriver, options = l.Options }][0]
      repositoryCredentials = [for r in c.RepositoryCredentials : { credentialsParameter = r.CredentialsParameter }][0]
      healthCheck = [for h in c.HealthCheck : {
        command     = h.Command
        interval    = number(h.Interval)
        timeout     = number(h.Timeout)
        retries     = number(h.Retries)
        startPeriod = number(h.StartPeriod)
      }][0]
    }])
    tags = tags(Tags)

    runtime_platform {
      from                    = RuntimePlatform
      cpu_architecture        = CpuArchitecture
      operating_system_family = OperatingSystemFamily
    }

    ephemeral_storage {
      from        = EphemeralStorage
      size_in_gib = SizeInGiB
    }
  }
}

type "AWS::ECS::Service" {
  ref         = self.arn
  attributes  = { Name = self.name, ServiceArn = self.arn }
  replaced_by = ["ServiceName", "Cluster", "LaunchType", "SchedulingStrategy", "DeploymentController"]

  resource "aws_ecs_service" {
    # The provider can turn alarms off, but cannot take away their names.
    ignore_changes = [DesiredCount == null ? "desired_count" : null, length(DeploymentConfiguration.Alarms.AlarmNames) == 0 ? "alarms" : null]
    drifts         = DesiredCount != null && autoscaled("ecs:service:DesiredCount") ? ["desired_count"] : null
    stays          = ["availability_zone_rebalancing"]
    resets = {
      platform_version = "LATEST"
      propagate_tags   = "NONE"
      alarms           = [{ alarm_names = self.alarms[0].alarm_names, enable = false, rollback = false }]
    }

    name                               = name(ServiceName, 255)
    cluster                            = or(attribute(Cluster, "Arn"), Cluster)
    task_definition                    = TaskDefinition
    launch_type                        = LaunchType
    platform_version                   = PlatformVersion
    scheduling_strategy                = SchedulingStrategy
    desired_count                      = unless(SchedulingStrategy == "DAEMON", or(DesiredCount, 1))
    deployment_maximum_percent         = DeploymentConfiguration.MaximumPercent
    deployment_minimum_healthy_percent = DeploymentConfiguration.MinimumHealthyPercent
    health_check_grace_period_seconds  = HealthCheckGracePeriodSeconds
    availability_zone_rebalancing      = AvailabilityZoneRebalancing
    enable_ecs_managed_tags            = EnableECSManagedTags
    enable_execute_command             = EnableExecuteCommand
    propagate_tags                     = PropagateTags
    wait_for_steady_state              = true
    tags                               = tags(Tags)

    network_configuration {
      from             = NetworkConfiguration.AwsvpcConfiguration
      subnets          = Subnets
      security_groups  = SecurityGroups
      assign_public_ip = AssignPublicIp == "ENABLED"
    }

    load_balancer {
      from             = LoadBalancers
      target_group_arn = TargetGroupArn
      container_name   = ContainerName
      container_port   = ContainerPort
    }

    deployment_controller {
      type = or(DeploymentController.Type, "ECS")
    }

    deployment_circuit_breaker {
      if       = DeploymentConfiguration.DeploymentCircuitBreaker != null || or(DeploymentController.Type, "ECS") == "ECS"
      enable   = or(DeploymentConfiguration.DeploymentCircuitBreaker.Enable, false)
      rollback = or(DeploymentConfiguration.DeploymentCircuitBreaker.Rollback, false)
    }

    alarms {
      from        = DeploymentConfiguration.Alarms
      if          = Enable || Rollback || length(AlarmNames) != 0
      alarm_names = AlarmNames
      enable      = Enable
      rollback    = Rollback
    }
  }
}
