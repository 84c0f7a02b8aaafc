locals {
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
  policy = <<-JSON
    {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": "arn:aws:s3:::home/$${aws:username}/*"}]}
  JSON
}

resource "aws_iam_role" "x" {
  name_prefix          = "app-"
  assume_role_policy   = local.trust
  max_session_duration = 7200
  tags                 = { "for" = "ever", "a key" = "a value" }
  description          = "$${not} %%{a} \"template\""
}
resource "aws_iam_policy" "x" {
  name   = "read"
  policy = local.policy
}
resource "aws_iam_role_policy_attachment" "x" {
  role       = aws_iam_role.x.name
  policy_arn = aws_iam_policy.x.arn
}
resource "aws_iam_role_policy" "x" {
  name   = "inline"
  role   = aws_iam_role.x.name
  policy = local.policy
}
resource "aws_iam_instance_profile" "x" {
  name = "app"
  role = aws_iam_role.x.name
}
resource "aws_iam_user" "x" { name = "deploy" }
resource "aws_iam_openid_connect_provider" "x" {
  url             = "https://issuer.example.com"
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = ["cf23df2207d99a74fbe169e3eba035e633b65d94"]
}

resource "aws_vpc" "x" {
  cidr_block         = "10.0.0.0/16"
  enable_dns_support = false
}
resource "aws_subnet" "x" {
  vpc_id            = aws_vpc.x.id
  cidr_block        = "10.0.1.0/24"
  availability_zone = "us-east-1a"
}
resource "aws_internet_gateway" "x" { vpc_id = aws_vpc.x.id }
resource "aws_route_table" "x" { vpc_id = aws_vpc.x.id }
resource "aws_route" "x" {
  route_table_id         = aws_route_table.x.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.x.id
}
resource "aws_route_table_association" "x" {
  route_table_id = aws_route_table.x.id
  subnet_id      = aws_subnet.x.id
}
resource "aws_eip" "x" { domain = "vpc" }
resource "aws_security_group" "x" {
  name   = "web"
  vpc_id = aws_vpc.x.id
}
resource "aws_security_group_rule" "x" {
  security_group_id = aws_security_group.x.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_blocks       = ["10.0.0.0/8"]
}
resource "aws_vpc_security_group_ingress_rule" "x" {
  security_group_id = aws_security_group.x.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "0.0.0.0/0"
}
resource "aws_vpc_security_group_egress_rule" "x" {
  security_group_id = aws_security_group.x.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}
resource "aws_db_subnet_group" "x" {
  name       = "data"
  subnet_ids = [aws_subnet.x.id]
}
resource "aws_launch_template" "x" {
  name          = "web"
  image_id      = "ami-12c6146b"
  instance_type = "t3.micro"
  block_device_mappings {
    device_name = "/dev/sda1"
    ebs { volume_size = 20 }
  }
}

resource "aws_s3_bucket" "x" { bucket = "generated" }
resource "aws_s3_bucket_public_access_block" "x" {
  bucket            = aws_s3_bucket.x.id
  block_public_acls = true
}
resource "aws_s3_bucket_policy" "x" {
  bucket = aws_s3_bucket.x.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { AWS = "*" }, Action = "s3:GetObject", Resource = "${aws_s3_bucket.x.arn}/*" }]
  })
}
resource "aws_s3_bucket_versioning" "x" {
  bucket = aws_s3_bucket.x.id
  versioning_configuration { status = "Enabled" }
}
resource "aws_s3_bucket_server_side_encryption_configuration" "x" {
  bucket = aws_s3_bucket.x.id
  rule {
    apply_server_side_encryption_by_default { sse_algorithm = "AES256" }
  }
}
resource "aws_s3_bucket_ownership_controls" "x" {
  bucket = aws_s3_bucket.x.id
  rule { object_ownership = "BucketOwnerPreferred" }
}
resource "aws_s3_bucket_cors_configuration" "x" {
  bucket = aws_s3_bucket.x.id
  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["*"]
  }
}
resource "aws_s3_bucket_acl" "x" {
  bucket = aws_s3_bucket.x.id
  acl    = "log-delivery-write"
}
resource "aws_s3_bucket_logging" "x" {
  bucket        = aws_s3_bucket.x.id
  target_bucket = aws_s3_bucket_acl.x.bucket
  target_prefix = "log/"
}
resource "aws_s3_bucket_notification" "x" {
  bucket = aws_s3_bucket.x.id
  topic {
    topic_arn = aws_sns_topic.x.arn
    events    = ["s3:ObjectCreated:*"]
  }
}

resource "aws_sns_topic" "x" { name = "events" }
resource "aws_cloudwatch_log_group" "x" {
  name              = "/app"
  retention_in_days = 7
}
resource "aws_cloudwatch_event_rule" "x" {
  name                = "hourly"
  schedule_expression = "rate(1 hour)"
}
resource "aws_cloudwatch_event_target" "x" {
  rule      = aws_cloudwatch_event_rule.x.name
  target_id = "topic"
  arn       = aws_sns_topic.x.arn
}
resource "aws_ecr_repository" "x" { name = "app" }
resource "aws_secretsmanager_secret" "x" { name = "login" }
resource "aws_secretsmanager_secret_version" "x" {
  secret_id     = aws_secretsmanager_secret.x.id
  secret_string = "imported-password-in-a-secret"
}
resource "aws_ssm_parameter" "x" {
  name  = "/app/token"
  type  = "SecureString"
  value = "imported-password-in-a-parameter"
}
resource "aws_lambda_function" "x" {
  function_name = "worker"
  role          = aws_iam_role.x.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  filename      = "code.zip"
  environment {
    variables = { STAGE = "test", API_TOKEN = "imported-password-token" }
  }
}
resource "aws_lambda_permission" "x" {
  function_name = aws_lambda_function.x.function_name
  statement_id  = "events"
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
}

# The import ids that differ from the id attribute.
output "quick" {
  value = {
    aws_iam_role_policy_attachment = "${aws_iam_role.x.name}/${aws_iam_policy.x.arn}"
    aws_route                      = "${aws_route_table.x.id}_0.0.0.0/0"
    aws_route_table_association    = "${aws_subnet.x.id}/${aws_route_table.x.id}"
    aws_security_group_rule        = "${aws_security_group.x.id}_ingress_tcp_22_22_10.0.0.0/8"
    aws_cloudwatch_event_target    = "hourly/topic"
    aws_lambda_permission          = "worker/events"
  }
}
