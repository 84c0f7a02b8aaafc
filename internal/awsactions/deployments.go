package awsactions

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigateway"

	"github.com/corbel-iac/corbel/internal/rules"
)

// listDeployments gives those of a REST API, which the provider cannot list.
func listDeployments(ctx context.Context, cfg aws.Config, req rules.ActionRequest) (found rules.Finding, _ error) {
	api, err := param(req, "api")
	if err != nil {
		return rules.Finding{}, err
	}
	var suffix string
	region := req.Params["region"]
	if region != "" {
		suffix = "@" + region
	}
	input := &apigateway.GetDeploymentsInput{RestApiId: &api, Limit: aws.Int32(500)}
	for pages := apigateway.NewGetDeploymentsPaginator(apigateway.NewFromConfig(inRegion(cfg, region)), input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return rules.Finding{}, failure("listing the deployments of the API "+api, err)
		}
		for _, deployment := range page.Items {
			found.Listed = append(found.Listed, api+"/"+aws.ToString(deployment.Id)+suffix)
		}
	}
	return found, nil
}
