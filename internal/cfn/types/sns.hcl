type "AWS::SNS::Topic" {
  ref         = self.arn
  attributes  = { TopicArn = self.arn, TopicName = self.name }
  replaced_by = ["TopicName", "FifoTopic"]

  resource "aws_sns_topic" {
    resets = { signature_version = 1, tracing_config = "PassThrough" }

    name                        = name(TopicName, 256, FifoTopic ? ".fifo" : null)
    display_name                = DisplayName
    fifo_topic                  = FifoTopic
    content_based_deduplication = ContentBasedDeduplication
    kms_master_key_id           = KmsMasterKeyId
    signature_version           = SignatureVersion
    tracing_config              = TracingConfig
    tags                        = tags(Tags)
  }

  resource "aws_sns_topic_subscription" "subscription" {
    from     = Subscription
    keyed_by = [Protocol, Endpoint]

    topic_arn = self.arn
    protocol  = Protocol
    endpoint  = Endpoint
  }
}

type "AWS::SNS::Subscription" {
  ref         = self.arn
  attributes  = { Arn = self.arn }
  replaced_by = ["TopicArn", "Protocol", "Endpoint"]

  resource "aws_sns_topic_subscription" {
    stays  = FilterPolicy == null ? ["filter_policy_scope"] : null
    resets = { filter_policy_scope = "MessageAttributes" }

    topic_arn             = TopicArn
    protocol              = Protocol
    endpoint              = Endpoint
    raw_message_delivery  = RawMessageDelivery
    filter_policy         = json(FilterPolicy)
    filter_policy_scope   = FilterPolicyScope
    delivery_policy       = json(DeliveryPolicy)
    redrive_policy        = json(RedrivePolicy)
    subscription_role_arn = SubscriptionRoleArn
  }
}

type "AWS::SNS::TopicPolicy" {
  resource "aws_sns_topic_policy" "topic" {
    from     = Topics
    keyed_by = it

    arn    = it
    policy = json(top.PolicyDocument)
  }
}
