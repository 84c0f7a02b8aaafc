type "AWS::CloudWatch::Alarm" {
  ref         = self.alarm_name
  attributes  = { Arn = self.arn }
  replaced_by = ["AlarmName"]

  resource "aws_cloudwatch_metric_alarm" {
    stays  = ExtendedStatistic == null ? ["evaluate_low_sample_count_percentiles"] : null
    resets = { evaluate_low_sample_count_percentiles = "evaluate" }

    alarm_name                            = name(AlarmName, 255)
    alarm_description                     = AlarmDescription
    namespace                             = Namespace
    metric_name                           = MetricName
    dimensions                            = { for d in Dimensions : d.Name => d.Value }
    statistic                             = Statistic
    extended_statistic                    = ExtendedStatistic
    unit                                  = Unit
    period                                = Period
    comparison_operator                   = ComparisonOperator
    threshold                             = Threshold
    evaluation_periods                    = EvaluationPeriods
    datapoints_to_alarm                   = DatapointsToAlarm
    treat_missing_data                    = TreatMissingData
    evaluate_low_sample_count_percentiles = EvaluateLowSampleCountPercentile
    actions_enabled                       = ActionsEnabled
    alarm_actions                         = AlarmActions
    ok_actions                            = OKActions
    insufficient_data_actions             = InsufficientDataActions
    tags                                  = tags(Tags)
  }
}

type "AWS::Logs::LogGroup" {
  ref         = self.name
  attributes  = { Arn = "${self.arn}:*" }
  replaced_by = ["LogGroupName"]

  resource "aws_cloudwatch_log_group" {
    resets = { log_group_class = "STANDARD" }

    name              = name(LogGroupName, 512)
    retention_in_days = RetentionInDays
    log_group_class   = LogGroupClass
    kms_key_id        = KmsKeyId
    tags              = tags(Tags)
  }
}
