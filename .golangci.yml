version: "2"

run:
  tests: true
  timeout: 10m

linters:
  default: none
  enable: [depguard, errcheck, errorlint, govet, ineffassign, misspell, staticcheck, unused]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # The layers of docs/architecture.md. In lax mode the longest matching
      # prefix wins, so each rule denies the module and allows what lies below.
      rules:
        addr:
          list-mode: lax
          files: ["**/internal/addr/**", "!$test"]
          allow: [&addr github.com/corbel-iac/corbel/internal/addr]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        jsonexpr:
          list-mode: lax
          files: ["**/internal/jsonexpr/**", "!$test"]
          allow: [&jsonexpr github.com/corbel-iac/corbel/internal/jsonexpr]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        linear:
          list-mode: lax
          files: ["**/internal/linear/**", "!$test"]
          allow: [&linear github.com/corbel-iac/corbel/internal/linear]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        budget:
          list-mode: lax
          files: ["**/internal/budget/**", "!$test"]
          allow: [*jsonexpr, *linear, github.com/corbel-iac/corbel/internal/panics, github.com/corbel-iac/corbel/internal/concurrent, &budget github.com/corbel-iac/corbel/internal/budget]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        schema:
          list-mode: lax
          files: ["**/internal/schema/**", "!$test"]
          allow: [*budget, *linear, *addr, &suggest github.com/corbel-iac/corbel/internal/suggest, &schema github.com/corbel-iac/corbel/internal/schema]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        funcs:
          list-mode: lax
          files: ["**/internal/funcs/**", "!$test"]
          allow: [*budget, *linear, *addr, *schema, &funcs github.com/corbel-iac/corbel/internal/funcs]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          allow: [*budget, *jsonexpr, *addr, *schema, *funcs, *suggest, &config github.com/corbel-iac/corbel/internal/config]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        provider:
          list-mode: lax
          files: ["**/internal/provider/**", "!**/providertest/*", "!$test"]
          allow: [*addr, *schema, *funcs, *config, &provider github.com/corbel-iac/corbel/internal/provider]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        panics:
          list-mode: lax
          files: ["**/internal/panics/**", "!$test"]
          allow: [&panics github.com/corbel-iac/corbel/internal/panics]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        durable:
          list-mode: lax
          files: ["**/internal/durable/**", "!$test"]
          allow: [&durable github.com/corbel-iac/corbel/internal/durable]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        procgroup:
          list-mode: lax
          files: ["**/internal/procgroup/**", "!$test"]
          allow: [&procgroup github.com/corbel-iac/corbel/internal/procgroup]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        plugin:
          list-mode: lax
          files: ["**/internal/plugin/**", "!$test"]
          allow: [*panics, &concurrent github.com/corbel-iac/corbel/internal/concurrent, *addr, *schema, *funcs, *config, *provider, *procgroup, &environ github.com/corbel-iac/corbel/internal/environ, *durable, &plugin github.com/corbel-iac/corbel/internal/plugin]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        googleauth:
          list-mode: lax
          files: ["**/internal/googleauth/**", "!$test"]
          allow: [*environ]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        install:
          list-mode: lax
          files: ["**/internal/install/**", "!$test"]
          allow: [*panics, *addr, *schema, *funcs, *config, *provider, *plugin, *environ, *durable, github.com/corbel-iac/corbel/internal/awsconfig, &googleauth github.com/corbel-iac/corbel/internal/googleauth, github.com/corbel-iac/corbel/modules, &install github.com/corbel-iac/corbel/internal/install]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *durable, *environ, &store github.com/corbel-iac/corbel/internal/store]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        state:
          list-mode: lax
          files: ["**/internal/state/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, &state github.com/corbel-iac/corbel/internal/state]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        backend:
          list-mode: lax
          files: ["**/internal/backend/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *durable, *environ, &diag github.com/corbel-iac/corbel/internal/diag, &backend github.com/corbel-iac/corbel/internal/backend, *googleauth, github.com/corbel-iac/corbel/internal/awsconfig]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        tfstate:
          list-mode: lax
          files: ["**/internal/tfstate/**", "!$test"]
          allow: [*budget, *addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, &tfstate github.com/corbel-iac/corbel/internal/tfstate]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        takeover:
          list-mode: lax
          files: ["**/internal/takeover/**", "!$test"]
          allow: [*addr, *config, *store, *state, *tfstate, github.com/corbel-iac/corbel/internal/backend$]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: takeover knows backends only by their contract}]
        workspace:
          list-mode: lax
          files: ["**/internal/workspace/**", "!$test"]
          allow: [*budget, *config, *store, *state, *backend, *durable, *environ, *diag, &takeover github.com/corbel-iac/corbel/internal/takeover]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        rules:
          list-mode: lax
          files: ["**/internal/rules/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, *tfstate, &rules github.com/corbel-iac/corbel/internal/rules]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        eval:
          list-mode: lax
          files: ["**/internal/eval/**", "!$test"]
          allow: [*budget, *concurrent, *addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, *tfstate, *rules, *suggest, &program github.com/corbel-iac/corbel/internal/program, &eval github.com/corbel-iac/corbel/internal/eval]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        plan:
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          allow: [*addr, *schema, *funcs, *state, &plan github.com/corbel-iac/corbel/internal/plan]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        explain:
          list-mode: lax
          files: ["**/internal/explain/**", "!$test"]
          allow: [*budget, *addr, *schema, *funcs, *config, *provider, *state, *program, *eval, *plan]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        jsonplan:
          list-mode: lax
          files: ["**/internal/jsonplan/**", "**/internal/planfile/**", "!$test"]
          allow: [*budget, *jsonexpr, *addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, *tfstate, *rules, *eval, *plan, &jsonplan github.com/corbel-iac/corbel/internal/jsonplan]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        generate:
          list-mode: lax
          files: ["**/internal/generate/**", "!$test"]
          allow: [*addr, *schema, *plan, github.com/corbel-iac/corbel/internal/snippet]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        provision:
          list-mode: lax
          files: ["**/internal/provision/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, *tfstate, *rules, *eval, *plan, *jsonplan, *procgroup, *environ, &provision github.com/corbel-iac/corbel/internal/provision]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        gateway:
          list-mode: lax
          files: ["**/internal/concurrent/**", "**/internal/diag/**", "**/internal/gateway/**", "!$test"]
          allow: [*panics, *addr, *environ, *schema, *funcs, *suggest, github.com/corbel-iac/corbel/internal/snippet, *provider, *state, *rules, *concurrent, *diag]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        program:
          list-mode: lax
          files: ["**/internal/program/**", "!$test"]
          allow: [*addr, *schema, *state, *rules, *plan, *provision, *diag]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        hclprogram:
          list-mode: lax
          files: ["**/internal/hclprogram/**", "!$test"]
          allow: [*budget, *addr, *schema, *funcs, *config, *state, *eval, *plan, *provision, *diag, *program]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          allow: [*panics, *concurrent, *addr, *schema, *funcs, *provider, *state, *rules, *plan, *provision, *diag, *program, github.com/corbel-iac/corbel/internal/gateway, &engine github.com/corbel-iac/corbel/internal/engine]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: the engine knows no front end}]
        testfile:
          list-mode: lax
          files: ["**/internal/testfile/**", "!$test"]
          allow: [*budget, *addr, *config, *plan, *diag, &testfile github.com/corbel-iac/corbel/internal/testfile]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        testrun:
          list-mode: lax
          files: ["**/internal/testrun/**", "!$test"]
          allow: [*panics, *concurrent, *budget, *suggest, *addr, *schema, *funcs, *config, *provider, *state, *plan, *diag, *program, *engine, *testfile, github.com/corbel-iac/corbel/internal/hclprogram]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: a test opens no backend and no state but its own}]
        pulumi:
          list-mode: lax
          files: ["**/internal/pulumi/*.go", "!$test"]
          allow: [*concurrent, *addr, *schema, *funcs, *state, *plan, *diag, *program, github.com/corbel-iac/corbel/internal/problem, github.com/corbel-iac/corbel/internal/pulumi]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        pulumibridge:
          list-mode: lax
          files: ["**/internal/pulumi/property/**", "**/internal/pulumi/bridge/*", "**/internal/pulumi/checkpoint/**", "!$test"]
          allow: [*addr, *schema, *funcs, *suggest, *state, *durable, *environ, github.com/corbel-iac/corbel/internal/pulumi/property, github.com/corbel-iac/corbel/internal/pulumi/bridge]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        cfn:
          list-mode: lax
          files: ["**/internal/cfn/**", "!**/cfntest/*", "!$test"]
          allow: [*addr, *schema, *suggest, *state, *plan, *program, *environ, *procgroup, github.com/corbel-iac/corbel/internal/awsconfig, github.com/corbel-iac/corbel/internal/cfn]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        awsactions:
          list-mode: lax
          files: ["**/internal/awsactions/**", "!$test"]
          allow: [*addr, *schema, *funcs, *config, *provider, *plugin, *install, *store, *state, *backend, *tfstate, *rules, *eval, *plan, *jsonplan, *provision, *engine, github.com/corbel-iac/corbel/internal/awsconfig, &awsactions github.com/corbel-iac/corbel/internal/awsactions]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        pulumihost:
          list-mode: lax
          files: ["**/internal/pulumi/monitor/**", "**/internal/pulumi/project/**", "!$test"]
          allow: [*panics, *funcs, *procgroup, *environ, github.com/corbel-iac/corbel/internal/pulumi/property, github.com/corbel-iac/corbel/internal/pulumi/monitor]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: running a Pulumi program needs nothing of the engine}]
        leaves:
          list-mode: lax
          files: ["**/internal/environ/**", "**/internal/pool/**", "**/internal/problem/**", "**/internal/snippet/**", "**/internal/suggest/**", "!$test"]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        text:
          list-mode: lax
          files: ["**/internal/hclfmt/**", "**/internal/valuetext/**", "!$test"]
          allow: [*funcs, *config, &problem github.com/corbel-iac/corbel/internal/problem]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        stateedit:
          list-mode: lax
          files: ["**/internal/stateedit/**", "!$test"]
          allow: [*addr, *schema, *store, *state, *tfstate, *plan, *problem]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: it is not a lower layer}]
        secrets:
          list-mode: lax
          files: ["**/internal/rotation/**", "**/internal/secretsprovider/**", "!$test"]
          allow: [github.com/corbel-iac/corbel/internal/awsconfig, *environ, *durable, &rotation github.com/corbel-iac/corbel/internal/rotation, &secretsprovider github.com/corbel-iac/corbel/internal/secretsprovider]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: rotation and its provider stand beside the engine}]
        front:
          list-mode: lax
          files: ["**/internal/cli/**", "**/cmd/corbel/**", "!$test"]
          allow: [&ui github.com/corbel-iac/corbel/internal/ui, &cli github.com/corbel-iac/corbel/internal/cli, *suggest, *durable, *rotation, *secretsprovider]
          deny: [{pkg: github.com/corbel-iac/corbel/internal, desc: use the public API}]
        ui:
          # It reads plans and states in their own types, and starts nothing.
          list-mode: lax
          files: ["**/internal/ui/**", "!$test"]
          allow: [*addr, *schema, *state, *plan, *jsonplan, *suggest, github.com/corbel-iac/corbel/internal/run, github.com/corbel-iac/corbel/internal/valuetext]
          deny: [{pkg: github.com/corbel-iac/corbel/internal, desc: use the public API}]
        testcloud:
          list-mode: lax
          files: ["**/internal/testcloud/**", "!$test"]
          allow: [&testcloud github.com/corbel-iac/corbel/internal/testcloud]
          deny: [{pkg: github.com/corbel-iac/corbel, desc: the test cloud knows nothing of what it tests}]
  exclusions:
    generated: lax
    rules:
      - linters: [errcheck]
        text: '\.Close` is not checked'
      # Diagnostics and service errors are sentences.
      - linters: [staticcheck]
        text: ST1005

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
