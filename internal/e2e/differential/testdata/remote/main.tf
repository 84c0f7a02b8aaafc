variable "port" { type = number }
variable "password" { sensitive = true }
variable "status" {}

resource "terraform_data" "web" {
  input = { name = "web", port = var.port }

  connection {
    host        = "127.0.0.1"
    port        = self.input.port
    private_key = sensitive(file("key"))
    script_path = "./script-%RAND%.sh"
  }
  provisioner "remote-exec" {
    inline = ["mkdir -p whole inside", "echo inline >> log", "echo hello from ${self.output.name}", "exit ${var.status}"]
  }
  provisioner "file" {
    content     = self.output.name
    destination = "name"
  }
  provisioner "file" {
    source      = "conf/a.conf"
    destination = "copied.conf"
  }
  provisioner "file" {
    source      = "conf"
    destination = "whole"
  }
  provisioner "file" {
    source      = "conf/"
    destination = "inside"
  }
  provisioner "remote-exec" {
    script = "setup.sh"
  }
  provisioner "remote-exec" {
    inline = ["echo ${var.password} | tee secret"]
    connection {
      host        = "127.0.0.1"
      private_key = ""
      password    = var.password
    }
  }
  provisioner "remote-exec" {
    when   = destroy
    inline = ["echo gone >> log"]
  }
}
