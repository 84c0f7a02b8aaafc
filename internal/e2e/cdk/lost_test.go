package cdk

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/corbel-iac/corbel/internal/testcloud"
)

var addsVersion = regexp.MustCompile(`^POST .*/(deployments|versions)$`)

var onlyReads = regexp.MustCompile(`^(Describe|Get|List|Head|Validate)|/operation/(Describe|List)`)

func changes(c testcloud.Call) bool {
	return c.Method != http.MethodGet && !onlyReads.MatchString(c.Action)
}

// The types of docs/recovery.md have a test of their own. This one has the others, and names that are drawn.
func TestAKillInMidApplyNeedsNoResolve(t *testing.T) {
	p := newProject(t, testcloud.AWSOptions{NoDatabases: true}).withFile("testdata/lost.yaml")
	must(secretsmanager.NewFromConfig(p.cloud.Config()).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("given"), SecretString: new("a-password")}))(t)
	files := s3.NewFromConfig(p.cloud.Config())
	must(files.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("given")}))(t)
	must(files.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("given"), Key: new("layer.zip"), Body: strings.NewReader("layer")}))(t)
	p.apply("-template=lost.yaml", "-var=Step=first").OK()

	second := []string{"-template=lost.yaml", "-var=Step=second"}
	const lost = 31
	held := p.cloud.HoldReply(testcloud.Match{When: changes, Times: lost})
	run := p.Start(append([]string{"apply", "-auto-approve", "-parallelism=100"}, second...)...)
	run.Until(fmt.Sprint(lost, " replies are held"), func() bool { return held.Hits() >= lost })
	run.Kill()
	held.Release()
	p.apply(second...).OK().Contains("24 imported, 8 added", " 1 destroyed")
	p.planIsEmpty(second...)

	for action, want := range map[string]int{
		"CreateTable": 1, "CreateDBCluster": 2, "CreateLoadBalancer": 2, "CreateTargetGroup": 1, "CreateListener": 1, "CreateService": 3,
		"POST /restapis": 3, "RegisterTaskDefinition": 4, "DeregisterTaskDefinition": 1,
	} {
		p.calls("", action, want)
	}
	versions := slices.DeleteFunc(p.cloud.Calls("", ""), func(c testcloud.Call) bool { return !addsVersion.MatchString(c.Action) })
	if len(versions) != 3 {
		t.Errorf("two deployments and a layer took these calls: %v", versions)
	}
	p.destroy(append(second, "-target=aws_rds_cluster.LostDatabase")...).OK()
	if p.calls("rds", "DeleteDBCluster", 1)[0].Params["FinalDBSnapshotIdentifier"] == "" {
		t.Error("the cluster that was adopted left no snapshot")
	}
}
