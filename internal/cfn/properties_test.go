package cfn

import (
	"fmt"
	"strings"
	"testing"
)

func TestASecretIsSentAgainWhenTheTextAroundItChanges(t *testing.T) {
	version := func(host string) string {
		body := mustCompile(t, fmt.Sprintf(`
Resources:
  Login: {Type: AWS::SecretsManager::Secret, Properties: {GenerateSecretString: {}}}
  URL: {Type: AWS::SecretsManager::Secret, Properties: {SecretString: !Sub "db://{{resolve:secretsmanager:${Login}}}@%s"}}`, host)).
			has("secret_string_wo_version = corbel_generated_secret.Login-value.password_version + ").
			blocks["aws_secretsmanager_secret_version.URL-given"].body
		_, version, _ := strings.Cut(body, "secret_string_wo_version")
		return version
	}
	if version("old") == version("new") {
		t.Error("a new host keeps the version")
	}
}

func TestNoEchoParametersThatNameTheirValues(t *testing.T) {
	const template = `
Parameters:
  Password: {Type: String, NoEcho: yes, Default: "{{resolve:secretsmanager:login}}"}
  Stored: {Type: "AWS::SSM::Parameter::Value<String>", NoEcho: true, Default: /token}
Resources: {C: {Type: AWS::RDS::DBCluster, Properties: {MasterUserPassword: !Ref Password}}}
Outputs: {Token: {Value: !Ref Stored}}`
	mustCompile(t, template).has("master_password_wo = ephemeral.", "value = sensitive(data.", "sensitive = true")
	mustCompile(t, template, "Password=hunter2").has("master_password_wo = var.Password").lacks("hunter2")
	_, err := compile(t, template, "Password=hunter2{{resolve:ssm:/rest}}")
	refuses(t, err, "a dynamic reference only as its whole value")
}

func TestNumbersInJSONStayNumbers(t *testing.T) {
	mustCompile(t, `Resources: {R: {Type: AWS::Events::Rule, Properties: {EventPattern: {price: [{numeric: [">", 1.50, "<", 1e3]}], account: [012345678901]}}}}`).
		has(`numeric = [">", 1.50, "<", 1e3]`, `account = ["012345678901"]`)
}

func TestANumberThatIsNotDecimalIsRefused(t *testing.T) {
	for _, number := range []string{"012345670123", "0x1F", "-010"} {
		if _, err := Parse([]byte("Resources:\n  R: {Account: " + number + "}")); err == nil || !strings.Contains(err.Error(), "line 2: YAML reads "+number) {
			t.Errorf("%s gives %v", number, err)
		}
	}
	mustCompile(t, `Resources: {T: {Type: AWS::SNS::Topic, Properties: {TopicName: "0123", DisplayName: !Sub 0123}}}`).has(`name = "0123" display_name = "0123"`)
}

func TestOnlyWhatIsAutoscaledIsLeftAlone(t *testing.T) {
	const template = `
Resources:
  Table: {Type: AWS::DynamoDB::Table, Properties: {TimeToLiveSpecification: {AttributeName: at, Enabled: true}, ProvisionedThroughput: {ReadCapacityUnits: 1, WriteCapacityUnits: 1}}}
  Target: {Type: AWS::ApplicationAutoScaling::ScalableTarget, Properties: {ResourceId: !Sub "table/${Table}", ScalableDimension: "dynamodb:%s"}}`
	mustCompile(t, fmt.Sprintf(template, "table:ReadCapacityUnits")).has("ignore_changes = [name, read_capacity]")
	_, err := compile(t, fmt.Sprintf(template, "index:ReadCapacityUnits"))
	refuses(t, err, "autoscaling a secondary index is not supported")
}

func TestAClustersPortIsCloudFormationsDefault(t *testing.T) {
	mustCompile(t, "Resources: {C: {Type: AWS::RDS::DBCluster, Properties: {Engine: aurora-postgresql}}}").has("port = 3306")
}

func TestALayersOwnNameIsNotIgnored(t *testing.T) {
	mustCompile(t, "Resources: {L: {Type: AWS::Lambda::LayerVersion, Properties: {LayerName: shared}}}").has("ignore_changes = [source_code_hash]")
}

func TestAnOutputIsAsSensitiveAsTheArgumentThatItReads(t *testing.T) {
	const template = `
Parameters: {Token: {Type: String, NoEcho: true, Default: hunter2}}
Resources:
  Given: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: !Ref Token}}
  Copy: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: !Sub "x${Given.Value}"}}
  Read: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: "{{resolve:secretsmanager:login:SecretString:user}}"}}
Outputs: {Result: {Value: !GetAtt %s}}`
	for _, attribute := range []string{"Given.Value", "Copy.Value", "Read.Value"} {
		mustCompile(t, fmt.Sprintf(template, attribute)).has("insecure_value sensitive = true")
	}
	mustCompile(t, fmt.Sprintf(template, "Given.Type")).has(".type }")
}
