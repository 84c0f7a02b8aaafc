.PHONY: demo

# The function is built for this machine's processor, to share corbel's compiled packages.
demo: build tools-if-possible
	@$(MAKE) -s lambda-package LAMBDA_DIR=dist/demo LAMBDA_ARCH=$$($(GO) env GOHOSTARCH)
	@$(GO) build -o dist/demo/demo ./internal/demo
	@dist/demo/demo
