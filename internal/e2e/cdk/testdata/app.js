const cdk = require('aws-cdk-lib');
const ec2 = require('aws-cdk-lib/aws-ec2');
const lambda = require('aws-cdk-lib/aws-lambda');

const app = new cdk.App();
const env = { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION };
const vpc = new ec2.Vpc(new cdk.Stack(app, 'Base', { env }), 'Vpc', {
  subnetConfiguration: [{ name: 'Inner', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
});
const stack = new cdk.Stack(app, 'Work', { env, tags: { team: 'core' } });
const fn = new lambda.Function(stack, 'Handler', { vpc, runtime: lambda.Runtime.NODEJS_22_X, handler: 'index.handle', code: lambda.Code.fromAsset('handler') });
new lambda.LayerVersion(stack, 'Shared', { layerVersionName: 'shared', code: lambda.Code.fromAsset('handler') });

if (app.node.tryGetContext('more')) {
  cdk.aws_route53.HostedZone.fromLookup(stack, 'Zone', { domainName: 'example.test' });
  new cdk.aws_kms.Key(stack, 'Key');
  new cdk.CustomResource(new (require('constructs').Construct)(stack, 'Call'), 'Resource', { serviceToken: fn.functionArn, resourceType: 'Custom::AWS' });
  new cdk.Stack(app, 'Far', { env: { region: 'eu-west-1' } });
  cdk.Annotations.of(fn).addError('Not like this');
}
