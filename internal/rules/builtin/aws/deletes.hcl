provider "aws" {
  # An instance's disable_api_termination is left out, since the provider may turn that off itself.
  protection "deletion_protection" {
    types = ["aws_db_instance", "aws_rds_cluster", "aws_rds_global_cluster", "aws_docdb_cluster", "aws_neptune_cluster"]
    when  = self.deletion_protection
  }

  # EKS does not protect a cluster that has failed, or is still being made.
  protection "deletion_protection" {
    types = ["aws_eks_cluster"]
    when  = self.deletion_protection && self.status == "ACTIVE"
  }

  protection "deletion_protection" {
    types = ["aws_cognito_user_pool"]
    when  = self.deletion_protection == "ACTIVE"
  }

  protection "deletion_protection_enabled" {
    types = ["aws_dynamodb_table"]
    when  = self.deletion_protection_enabled
  }

  protection "enable_deletion_protection" {
    types = ["aws_lb", "aws_alb"]
    when  = self.enable_deletion_protection
  }

  delete_needs "final_snapshot_identifier" {
    types = ["aws_db_instance", "aws_rds_cluster"]
    when  = self.skip_final_snapshot != true
  }
}
