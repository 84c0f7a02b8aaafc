type "AWS::SSM::Parameter" {
  ref         = self.name
  attributes  = { Type = self.type, Value = self.insecure_value }
  replaced_by = ["Name"]

  resource "aws_ssm_parameter" {
    stays = ["tier"] # a parameter cannot go back to a lower one

    name            = name(Name, 128)
    description     = Description
    type            = Type
    tier            = Tier
    allowed_pattern = AllowedPattern
    insecure_value  = Value
    tags            = tags(Tags)
  }
}
