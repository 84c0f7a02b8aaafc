type "AWS::SQS::Queue" {
  ref         = self.url
  attributes  = { Arn = self.arn, QueueName = self.name, QueueUrl = self.url }
  replaced_by = ["QueueName", "FifoQueue"]

  resource "aws_sqs_queue" {
    stays  = KmsMasterKeyId == null ? ["kms_data_key_reuse_period_seconds"] : ["sqs_managed_sse_enabled"]
    resets = { deduplication_scope = "queue", fifo_throughput_limit = "perQueue", kms_data_key_reuse_period_seconds = 300 }

    name                              = name(QueueName, 80, FifoQueue ? ".fifo" : null)
    fifo_queue                        = FifoQueue
    content_based_deduplication       = ContentBasedDeduplication
    deduplication_scope               = DeduplicationScope
    fifo_throughput_limit             = FifoThroughputLimit
    delay_seconds                     = DelaySeconds
    max_message_size                  = or(MaximumMessageSize, 1048576)
    message_retention_seconds         = MessageRetentionPeriod
    receive_wait_time_seconds         = ReceiveMessageWaitTimeSeconds
    visibility_timeout_seconds        = VisibilityTimeout
    kms_master_key_id                 = KmsMasterKeyId
    kms_data_key_reuse_period_seconds = KmsDataKeyReusePeriodSeconds
    sqs_managed_sse_enabled           = unless(KmsMasterKeyId != null, or(SqsManagedSseEnabled, true))
    tags                              = tags(Tags)
  }

  # As arguments of the queue, these would stay when the template drops them.
  resource "aws_sqs_queue_redrive_policy" "redrive" {
    from    = RedrivePolicy
    setting = true

    queue_url      = self.url
    redrive_policy = json({ deadLetterTargetArn = it.deadLetterTargetArn, maxReceiveCount = number(it.maxReceiveCount) })
  }

  resource "aws_sqs_queue_redrive_allow_policy" "allow" {
    from    = RedriveAllowPolicy
    setting = true

    queue_url            = self.url
    redrive_allow_policy = json(it)
  }
}

type "AWS::SQS::QueuePolicy" {
  resource "aws_sqs_queue_policy" "queue" {
    from     = Queues
    keyed_by = it

    queue_url = it
    policy    = json(top.PolicyDocument)
  }
}
