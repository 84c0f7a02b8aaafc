package stack_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/corbel-iac/corbel"
	"github.com/corbel-iac/corbel/stack"
)

func show(c *stack.Config) {
	opts, err := c.Options(corbel.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", opts.Files[stack.FileName].Text)
}

func ExampleConfig_Credential() {
	c := stack.New()
	token := c.Credential("token", func(context.Context) (string, error) {
		text, err := os.ReadFile("/run/secrets/cloudflare")
		return strings.TrimSpace(string(text)), err
	})
	c.Require("cloudflare", "cloudflare/cloudflare", "")
	c.Provider("cloudflare", stack.Block{"api_token": token})
	show(c)
	// Output:
	// terraform {
	//   required_providers {
	//     cloudflare = {"source" = "cloudflare/cloudflare"}
	//   }
	// }
	//
	// provider "cloudflare" {
	//   api_token = var.token
	// }
	//
	// variable "token" {
	//   ephemeral = true
	//   sensitive = true
	//   type = string
	// }
}

func ExampleBlock() {
	c := stack.New()
	west := c.Provider("aws", stack.Block{"alias": "west", "region": "us-west-2"})
	c.Resource("aws_security_group", "web", stack.Block{
		"provider":  west,
		"for_each":  []string{"blue", "green"},
		"name":      stack.Template("web-", stack.EachKey),
		"tags":      map[string]string{"Team": "edge"},
		"ingress":   []stack.Block{{"from_port": 80}, {"from_port": 443}},
		"lifecycle": stack.Block{"ignore_changes": []stack.Expr{stack.HCL("tags")}},
	})
	show(c)
	// Output:
	// provider "aws" {
	//   alias = "west"
	//   region = "us-west-2"
	// }
	//
	// resource "aws_security_group" "web" {
	//   for_each = toset(["blue", "green"])
	//   name = "web-${each.key}"
	//   provider = aws.west
	//   tags = {"Team" = "edge"}
	//   ingress {
	//     from_port = 80
	//   }
	//   ingress {
	//     from_port = 443
	//   }
	//   lifecycle {
	//     ignore_changes = [tags]
	//   }
	// }
}

func ExampleHCL() {
	c := stack.New()
	network := c.Module("network", stack.Block{"source": "./network"})
	c.Output("subnets", stack.HCL("[for s in $1 : s.id if s.zone != $2]", network.Attr("subnets"), "us-east-1e"))
	show(c)
	// Output:
	// module "network" {
	//   source = "./network"
	// }
	//
	// output "subnets" {
	//   value = [for s in module.network.subnets : s.id if s.zone != "us-east-1e"]
	// }
}
