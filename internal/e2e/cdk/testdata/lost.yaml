# With Step=second, one object of each type is added, and none of those waits for another.
Parameters:
  Step: {Type: String, AllowedValues: [first, second]}
Conditions:
  Second: !Equals [!Ref Step, second]
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  A: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.1.0/24, AvailabilityZone: !Select [0, !GetAZs ""]}}
  B: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.2.0/24, AvailabilityZone: !Select [1, !GetAZs ""]}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]}
  Function:
    Type: AWS::Lambda::Function
    Properties: {Role: !GetAtt Role.Arn, Runtime: nodejs22.x, Handler: index.handle, Code: {ZipFile: "exports.handle = () => 1"}}
  Topic: {Type: AWS::SNS::Topic}
  Dead: {Type: AWS::SQS::Queue}
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      RedrivePolicy: !If [Second, {deadLetterTargetArn: !Sub "arn:aws:sqs:${AWS::Region}:${AWS::AccountId}:${Dead.QueueName}", maxReceiveCount: 3}, !Ref AWS::NoValue]
  Secret: {Type: AWS::SecretsManager::Secret, Properties: {GenerateSecretString: {}}}
  Api: {Type: AWS::ApiGateway::RestApi, Properties: {Name: first}}
  Get:
    Type: AWS::ApiGateway::Method
    Properties: {RestApiId: !Ref Api, ResourceId: !GetAtt Api.RootResourceId, HttpMethod: GET, Integration: {Type: MOCK}}
  Deployment: {Type: AWS::ApiGateway::Deployment, DependsOn: Get, Properties: {RestApiId: !Ref Api}}
  Put:
    Type: AWS::ApiGateway::Method
    DependsOn: Deployment
    Properties: {RestApiId: !Ref Api, ResourceId: !GetAtt Api.RootResourceId, HttpMethod: PUT, Integration: !If [Second, {Type: MOCK}, !Ref AWS::NoValue]}
  Quiet: {Type: AWS::ApiGateway::RestApi, Properties: {Name: quiet}}
  QuietGet:
    Type: AWS::ApiGateway::Method
    Properties: {RestApiId: !Ref Quiet, ResourceId: !GetAtt Quiet.RootResourceId, HttpMethod: GET, Integration: {Type: MOCK}}
  Cluster: {Type: AWS::ECS::Cluster}
  Task: {Type: AWS::ECS::TaskDefinition, Properties: {ContainerDefinitions: [{Name: web, Image: nginx, Memory: 128}]}}
  Service: {Type: AWS::ECS::Service, Properties: {Cluster: !Ref Cluster, TaskDefinition: !Ref Task}}
  Other: {Type: AWS::ECS::Service, Properties: {Cluster: !Ref Cluster, TaskDefinition: !Ref Task}}
  Target:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties: {ServiceNamespace: ecs, ScalableDimension: "ecs:service:DesiredCount", ResourceId: !Sub "service/${Cluster}/${Service.Name}", MinCapacity: 1, MaxCapacity: 2}
  Balancer: {Type: AWS::ElasticLoadBalancingV2::LoadBalancer, Properties: {Scheme: internal, Subnets: [!Ref A, !Ref B]}}
  Database: {Type: AWS::RDS::DBCluster, DeletionPolicy: Delete, Properties: {Engine: aurora-postgresql, MasterUsername: owner, MasterUserPassword: not-a-secret}}
  Proxy:
    Type: AWS::RDS::DBProxy
    Properties: {DBProxyName: First, EngineFamily: POSTGRESQL, RoleArn: !GetAtt Role.Arn, VpcSubnetIds: [!Ref A, !Ref B], Auth: [{AuthScheme: SECRETS, SecretArn: !Ref Secret}]}
  Pool:
    Type: AWS::RDS::DBProxyTargetGroup
    Properties: {DBProxyName: !Ref Proxy, TargetGroupName: default, DBClusterIdentifiers: !If [Second, [!Ref Database], []]}

  LostAttachment: {Type: AWS::EC2::VPCGatewayAttachment, Condition: Second, Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}}
  LostGroup: {Type: Custom::VpcRestrictDefaultSG, Condition: Second, Properties: {DefaultSecurityGroupId: !GetAtt Vpc.DefaultSecurityGroup}}
  LostTable:
    Type: AWS::DynamoDB::Table
    Condition: Second
    Properties: {BillingMode: PAY_PER_REQUEST, KeySchema: [{AttributeName: id, KeyType: HASH}], AttributeDefinitions: [{AttributeName: id, AttributeType: S}]}
  LostDatabase: {Type: AWS::RDS::DBCluster, Condition: Second, Properties: {Engine: aurora-postgresql, MasterUsername: owner, MasterUserPassword: "{{resolve:secretsmanager:given}}"}}
  LostSecretPolicy:
    Type: AWS::SecretsManager::ResourcePolicy
    Condition: Second
    Properties: {SecretId: !Ref Secret, ResourcePolicy: {Version: 2012-10-17, Statement: [{Effect: Deny, Action: "secretsmanager:DeleteSecret", Principal: "*", Resource: "*"}]}}
  LostQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: Second
    Properties: {Queues: [!Ref Dead], PolicyDocument: {Version: 2012-10-17, Statement: [{Effect: Deny, Action: "sqs:PurgeQueue", Principal: "*", Resource: "*"}]}}
  LostTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: Second
    Properties: {Topics: [!Ref Topic], PolicyDocument: {Version: 2012-10-17, Statement: [{Effect: Deny, Action: "sns:DeleteTopic", Principal: "*", Resource: "*"}]}}
  LostSubscription: {Type: AWS::SNS::Subscription, Condition: Second, Properties: {TopicArn: !Ref Topic, Protocol: sqs, Endpoint: !GetAtt Dead.Arn}}
  LostSource: {Type: AWS::Lambda::EventSourceMapping, Condition: Second, Properties: {FunctionName: !Ref Function, EventSourceArn: !GetAtt Dead.Arn}}
  LostPermission:
    Type: AWS::Lambda::Permission
    Condition: Second
    Properties: {FunctionName: !GetAtt Function.Arn, Action: "lambda:InvokeFunction", Principal: events.amazonaws.com}
  LostFunction:
    Type: AWS::Lambda::Function
    Condition: Second
    Properties: {Role: !GetAtt Role.Arn, Runtime: nodejs22.x, Handler: index.handle, Code: {ZipFile: "exports.handle = () => 2"}}
  LostAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Second
    Properties: {Namespace: App, MetricName: Errors, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 1, ComparisonOperator: GreaterThanThreshold}
  LostApi: {Type: AWS::ApiGateway::RestApi, Condition: Second, Properties: {Name: second}}
  LostAccount: {Type: AWS::ApiGateway::Account, Condition: Second, Properties: {CloudWatchRoleArn: !GetAtt Role.Arn}}
  LostResource: {Type: AWS::ApiGateway::Resource, Condition: Second, Properties: {RestApiId: !Ref Api, ParentId: !GetAtt Api.RootResourceId, PathPart: notes}}
  LostMethod: {Type: AWS::ApiGateway::Method, Condition: Second, Properties: {RestApiId: !Ref Api, ResourceId: !GetAtt Api.RootResourceId, HttpMethod: POST}}
  LostStage: {Type: AWS::ApiGateway::Stage, Condition: Second, Properties: {RestApiId: !Ref Api, DeploymentId: !Ref Deployment, StageName: prod}}
  LostCluster: {Type: AWS::ECS::Cluster, Condition: Second}
  LostTask: {Type: AWS::ECS::TaskDefinition, Condition: Second, Properties: {ContainerDefinitions: [{Name: web, Image: nginx, Memory: 128}]}}
  Revised: {Type: AWS::ECS::TaskDefinition, Properties: {ContainerDefinitions: [{Name: web, Image: !Ref Step, Memory: 128}]}}
  LostLayer: {Type: AWS::Lambda::LayerVersion, Condition: Second, Properties: {Content: {S3Bucket: given, S3Key: layer.zip}, CompatibleRuntimes: [nodejs22.x]}}
  LostDeployment: {Type: AWS::ApiGateway::Deployment, Condition: Second, DependsOn: QuietGet, Properties: {RestApiId: !Ref Quiet}}
  LostRotation:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: Second
    Properties: {SecretId: given, RotationLambdaARN: !GetAtt Function.Arn, RotateImmediatelyOnUpdate: false, RotationRules: {AutomaticallyAfterDays: 30}}
  LostService: {Type: AWS::ECS::Service, Condition: Second, Properties: {Cluster: !Ref Cluster, TaskDefinition: !Ref Task}}
  LostTarget:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: Second
    Properties: {ServiceNamespace: ecs, ScalableDimension: "ecs:service:DesiredCount", ResourceId: !Sub "service/${Cluster}/${Other.Name}", MinCapacity: 1, MaxCapacity: 2}
  LostPolicy:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: Second
    Properties:
      PolicyName: load
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Target
      TargetTrackingScalingPolicyConfiguration: {TargetValue: 60, PredefinedMetricSpecification: {PredefinedMetricType: ECSServiceAverageCPUUtilization}}
  LostBalancer: {Type: AWS::ElasticLoadBalancingV2::LoadBalancer, Condition: Second, Properties: {Scheme: internal, Subnets: [!Ref A, !Ref B]}}
  LostTargetGroup: {Type: AWS::ElasticLoadBalancingV2::TargetGroup, Condition: Second, Properties: {VpcId: !Ref Vpc, Protocol: HTTP, Port: 80}}
  LostListener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Condition: Second
    Properties: {LoadBalancerArn: !Ref Balancer, Protocol: HTTP, Port: 80, DefaultActions: [{Type: fixed-response, FixedResponseConfig: {StatusCode: "200"}}]}
