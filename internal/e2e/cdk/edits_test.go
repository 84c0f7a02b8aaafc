package cdk

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/corbel-iac/corbel/internal/testcloud"
)

func TestAnEditCountsFromTheLastApply(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{NoDatabases: true})
	const template = "-template=shop.yaml"
	p.Write("shop.yaml", `
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: orders
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      ProvisionedThroughput: {ReadCapacityUnits: 5, WriteCapacityUnits: 1}
      GlobalSecondaryIndexes: [{IndexName: keys, KeySchema: [{AttributeName: id, KeyType: HASH}], Projection: {ProjectionType: KEYS_ONLY}, ProvisionedThroughput: {ReadCapacityUnits: 1, WriteCapacityUnits: 1}}]
  Scaling:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties: {ServiceNamespace: dynamodb, ScalableDimension: "dynamodb:table:ReadCapacityUnits", ResourceId: !Sub "table/${Table}", MinCapacity: 1, MaxCapacity: 50}
  Topic:
    Type: AWS::SNS::Topic
    UpdateReplacePolicy: Retain
    Properties: {TopicName: news}
  Logs: {Type: AWS::Logs::LogGroup}
  KeptLogs: {Type: AWS::Logs::LogGroup, DeletionPolicy: Retain}
  Cluster:
    Type: AWS::ECS::Cluster
    # {ClusterSettings: [{Name: containerInsights, Value: enabled}]}`)
	p.apply(template).OK()
	client := dynamodb.NewFromConfig(p.cloud.Config())
	scaled := &types.ProvisionedThroughput{ReadCapacityUnits: new(int64(40)), WriteCapacityUnits: new(int64(1))}
	must(client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: new("orders"), ProvisionedThroughput: scaled}))(t)
	p.planIsEmpty(template)

	// The provider cannot delete a table's last index.
	p.edit("shop.yaml", " GlobalSecondaryIndexes", " #GlobalSecondaryIndexes")
	p.apply(template).Exit(1).Contains("An edit would have no effect", "Table (AWS::DynamoDB::Table)", "- GlobalSecondaryIndexes (global_secondary_index)")
	index := []types.GlobalSecondaryIndexUpdate{{Delete: &types.DeleteGlobalSecondaryIndexAction{IndexName: new("keys")}}}
	must(client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: new("orders"), GlobalSecondaryIndexUpdates: index}))(t)

	// An edit that failed is still an edit, and one that took effect though it failed can be undone. A name that is no longer given is drawn.
	p.edit("shop.yaml", "TopicName: news", "", "ReadCapacityUnits: 5", "ReadCapacityUnits: 10", "# {ClusterSettings", "Properties: {ClusterSettings")
	// What has left the template stays until all else has worked.
	p.edit("shop.yaml", "  Logs:", "  #Logs:", "  KeptLogs:", "  #KeptLogs:")
	refusal := testcloud.Error{Status: 400, Code: "ValidationException", Message: "no"}
	denied := p.cloud.Deny(testcloud.Match{Action: "UpdateTable"}, refusal)
	p.cloud.DenyReply(testcloud.Match{Action: "UpdateCluster", Times: 1}, refusal)
	p.apply(template).Exit(1).Contains("Topic (AWS::SNS::Topic) must be replaced", "its policy is Retain", "shop-Topic-")
	denied.Release()
	p.calls("logs", "DeleteLogGroup", 0)
	p.edit("shop.yaml", "Properties: {ClusterSettings", "# {ClusterSettings")
	p.Corbel("plan", template, "-out=saved").OK().Contains("read_capacity = 40 -> 10", `value = "disabled"`)
	p.Corbel("apply", template, "saved").OK().Contains("0 added, 2 changed, 1 destroyed, 2 forgotten")
	must(client.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: new("orders"), ProvisionedThroughput: scaled}))(t)
	p.planIsEmpty(template)

	p.destroy(template).OK().Contains("Table (AWS::DynamoDB::Table) will be destroyed")
}
