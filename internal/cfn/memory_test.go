package cfn

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/corbel-iac/corbel/internal/addr"
	"github.com/corbel-iac/corbel/internal/pulumi/pulumitest"
	"github.com/corbel-iac/corbel/internal/schema"
	"github.com/corbel-iac/corbel/internal/state"
	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

type attributes = map[string]cty.Value

// mainBlock compiles one resource.
func mainBlock(t *testing.T, typeName, properties string) *block {
	t.Helper()
	r := mustCompile(t, fmt.Sprintf("Resources: {R: {Type: %s, Properties: {%s}}}", typeName, properties)).resources["R"]
	return r.blocks[slices.IndexFunc(r.blocks, func(b *block) bool { return b.main })]
}

func TestWhatDriftsIsSentOnlyWhenItIsEdited(t *testing.T) {
	b := mainBlock(t, "AWS::RDS::DBInstance", `EngineVersion: "16.4"`)
	database := func(version cty.Value) cty.Value { return cty.ObjectVal(attributes{"engine_version": version}) }
	last := b.Declaration(database(cty.StringVal("16.4")))
	for _, tt := range []struct {
		last   *state.Declaration
		wanted cty.Value
		sent   bool
	}{
		{last, cty.StringVal("16.4"), false},
		{last, cty.StringVal("16.3"), true},
		{last, cty.StringVal("17.2"), true},
		{last, cty.UnknownVal(cty.String), true},
		{nil, cty.StringVal("16.4"), true},
	} {
		if edited := b.Edited(tt.last, database(tt.wanted)); state.Paths(edited).Has(cty.GetAttrPath("engine_version")) != tt.sent {
			t.Errorf("from %+v to %#v edits %#v", tt.last, tt.wanted, edited)
		}
	}
}

func TestANameIsDrawnAgainOnlyIfOneWasGiven(t *testing.T) {
	drawn := mainBlock(t, "AWS::SNS::Topic", "")
	given := mainBlock(t, "AWS::SNS::Topic", "TopicName: news")
	for last, want := range map[*state.Declaration]int{given.Declaration(cty.NilVal): 1, drawn.Declaration(cty.NilVal): 0, nil: 0} {
		if edited := drawn.Edited(last, cty.NilVal); len(edited) != want {
			t.Errorf("after %+v it edits %#v", last, edited)
		}
	}
}

func TestARemovedPropertyMayNotStayInForce(t *testing.T) {
	t.Parallel()
	aws := pulumitest.Schema(t, "aws")
	text := cty.StringVal
	one := func(v attributes) cty.Value { return cty.TupleVal([]cty.Value{cty.ObjectVal(v)}) }
	logs := attributes{"function_name": text("f"), "logging_config": one(attributes{"log_format": text("Text"), "log_group": text("/own")})}
	groups := attributes{"vpc_security_group_ids": cty.SetVal([]cty.Value{text("sg-1")})}
	endpoints := attributes{"endpoint_configuration": one(attributes{"vpc_endpoint_ids": cty.SetVal([]cty.Value{text("vpce-1")})})}
	index := attributes{"global_secondary_index": one(attributes{})}
	timeout := attributes{"visibility_timeout_seconds": cty.NumberIntVal(30)}
	window := attributes{"backup_window": text("01:00-02:00")}
	for _, tt := range []struct {
		typeName, last, now string
		before, after       attributes
		want                string
	}{
		{"AWS::ApiGateway::RestApi", "EndpointConfiguration: {VpcEndpointIds: [vpce-1]}", "", endpoints, endpoints, "EndpointConfiguration (endpoint_configuration.vpc_endpoint_ids)"},
		{"AWS::ApiGateway::RestApi", "", "", endpoints, endpoints, ""},
		{"AWS::DynamoDB::Table", "GlobalSecondaryIndexes: [{IndexName: a}]", "", index, index, "GlobalSecondaryIndexes (global_secondary_index)\n\n"},
		{"AWS::DynamoDB::Table", "GlobalSecondaryIndexes: [{IndexName: a}]", "", index, nil, ""},
		{"AWS::RDS::DBCluster", "VpcSecurityGroupIds: [sg-1]", "VpcSecurityGroupIds: []", groups, groups, "VpcSecurityGroupIds"},
		{"AWS::RDS::DBCluster", "VpcSecurityGroupIds: [sg-1]", "", groups, attributes{"vpc_security_group_ids": cty.UnknownVal(cty.Set(cty.String))}, ""},
		{"AWS::RDS::DBInstance", "PreferredBackupWindow: 01:00-02:00", "", window, window, ""}, // CloudFormation keeps it too
		{"AWS::SQS::Queue", "VisibilityTimeout: 30", "", timeout, timeout, ""},                 // it is the provider's own default
		{"AWS::Lambda::Function", "LoggingConfig: {LogGroup: /own}", "", logs, logs, ""},       // it is sent a default
	} {
		b := mainBlock(t, tt.typeName, tt.now)
		s := aws.Resource(addr.Managed, b.typeName).Block
		last := mainBlock(t, tt.typeName, tt.last).Declaration(s.Empty())
		if got := b.Objection(last, s, withValues(t, s, tt.before), withValues(t, s, tt.after)); !strings.Contains(got, tt.want) || (got == "") != (tt.want == "") {
			t.Errorf("from {%s} to {%s}: %q", tt.last, tt.now, got)
		}
	}
}

func TestARemovedPropertyGetsItsDefault(t *testing.T) {
	t.Parallel()
	s := pulumitest.Schema(t, "aws").Resource(addr.Managed, "aws_lambda_function").Block
	logs := cty.ObjectVal(attributes{"log_group": cty.StringVal("/own"), "application_log_level": cty.StringVal("DEBUG")})
	before := withValues(t, s, attributes{"function_name": cty.StringVal("f"), "logging_config": cty.TupleVal([]cty.Value{logs})})
	wanted := withValues(t, s, attributes{"logging_config": cty.TupleVal([]cty.Value{cty.EmptyObjectVal})})
	for _, tt := range []struct{ last, now, want string }{
		{"LogGroup: /own", "", "/aws/lambda/f,,"},
		{"LogGroup: /own", "LogGroup: /other", ",,"},
		{"", "", ",,"},
		{"LogFormat: JSON, ApplicationLogLevel: DEBUG", "LogFormat: JSON", ",INFO,"},
		{"LogFormat: JSON, SystemLogLevel: DEBUG", "LogFormat: JSON", ",,"}, // the object never got it
		{"LogFormat: JSON, ApplicationLogLevel: DEBUG", "", ",,"},           // text has no levels
	} {
		last := mainBlock(t, "AWS::Lambda::Function", "LoggingConfig: {"+tt.last+"}").Declaration(wanted)
		sent := mainBlock(t, "AWS::Lambda::Function", "LoggingConfig: {"+tt.now+"}").WithDefaults(last, s, before, wanted)
		var got []string
		for _, argument := range []string{"log_group", "application_log_level", "system_log_level"} {
			got = append(got, fromLiteral(sent.GetAttr("logging_config").Index(cty.Zero).GetAttr(argument)).str())
		}
		if strings.Join(got, ",") != tt.want {
			t.Errorf("from {%s} to {%s} it adds %q", tt.last, tt.now, got)
		}
	}
}

func withValues(t *testing.T, s *schema.Block, given attributes) cty.Value {
	all := s.Empty().AsValueMap()
	for name, v := range given {
		if nested := s.Blocks[name]; nested != nil {
			element, err := nested.Block.Coerce(v.Index(cty.Zero))
			tools.Require(t, err)
			v = cty.ListVal([]cty.Value{element})
		}
		all[name] = v
	}
	return cty.ObjectVal(all)
}
