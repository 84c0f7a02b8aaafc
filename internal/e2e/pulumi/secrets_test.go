package pulumi

import "testing"

func TestWhatAProgramPrintsIsMasked(t *testing.T) {
	p := newProject(t, "")
	p.Write("Pulumi.yaml", p.Read("Pulumi.yaml")+"config:\n  word: {type: string, secret: true}\n  pin: {type: string, secret: true}\n")
	p.write(
		`const word = new pulumi.Config().require("word");`,
		`console.log("printed", word); pulumi.log.info("logged " + word);`,
		`for (const text of ["of-a-resource", "of-an-output", "of-a-component"]) console.log("early", "hunter2-" + text);`,
		`console.log("hunter2-first-line\nhunter2-second-line");`,
		`new random.RandomPet("marked", {keepers: {a: pulumi.secret("hunter2-of-a-resource"), b: pulumi.secret("hunter2-first-line\nhunter2-second-line")}});`,
		`new random.RandomPet("plain", {keepers: {url: "https://" + word, pin: new pulumi.Config().require("pin"), shown: "for-all"}});`,
		`class Box extends pulumi.ComponentResource { constructor() { super("shop:parts:Box", "box"); this.registerOutputs({a: pulumi.secret("hunter2-of-a-component")}); } }`,
		`new Box(); exports.marked = pulumi.secret("hunter2-of-an-output"); exports.plain = word;`)
	const word = "-var=word=hunter2-of-a-setting"
	const pin = "-var=pin=731"
	p.run("plan", word, pin, "-out=saved").OK().Contains("printed (sensitive value)", "logged (sensitive value)", "early (sensitive value)", "for-all").Lacks("hunter2", `"731"`)
	// Only the program knows a component's outputs, and it runs anew for a saved plan.
	p.run("apply", word, pin, "saved").OK().Contains("early (sensitive value)").Lacks("hunter2-of-a-r", "hunter2-of-an", "hunter2-of-a-s", "-line")
	p.apply(word, pin).OK().Contains("0 added, 0 changed").Lacks("hunter2")
	equal(t, "the output", p.output("plain"), "hunter2-of-a-setting")
}
