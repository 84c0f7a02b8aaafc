# The rotation function's package, and the provider for OpenTofu and Terraform.

# arm64 or amd64. The database module's rotation.architecture must agree.
LAMBDA_ARCH ?= arm64
LAMBDA_DIR ?= dist
# A PEM file to verify databases against, packed beside the function.
CA_BUNDLE ?=

.PHONY: lambda lambda-package provider

lambda: lambda-package
	$(if $(CA_BUNDLE),,@echo "The package has no CA bundle, which RDS needs: see docs/database-credentials.md." >&2)

lambda-package:
	GOOS=linux GOARCH=$(LAMBDA_ARCH) $(GO) build -buildvcs=false -tags lambda.norpc \
		-ldflags '-s -w -buildid=' -o $(LAMBDA_DIR)/lambda/bootstrap ./cmd/corbel-rotation
	$(GO) run ./cmd/corbel-rotation/pack $(LAMBDA_DIR)/corbel-rotation.zip $(LAMBDA_DIR)/lambda/bootstrap $(if $(CA_BUNDLE),"$(CA_BUNDLE)")

provider:
	$(GO) build -o bin/terraform-provider-corbel ./cmd/terraform-provider-corbel
