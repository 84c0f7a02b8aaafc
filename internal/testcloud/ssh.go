package testcloud

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/corbel-iac/corbel/internal/testcloud/tools"
)

// SSH is a host that runs commands with the real shell and OpenSSH's scp, and forwards
// connections to loopback ports. OpenSSH's own server would need accounts on this machine.
// Any user may log in with Password, with Key, or with a certificate that Key signed.
type SSH struct {
	Port     int
	Password string
	// Home is the folder in which commands run.
	Home string
	// Key is also the host's key. PrivateKey and PublicKey are its texts.
	Key                   ed25519.PrivateKey
	PrivateKey, PublicKey string

	listener net.Listener
	path     string
}

// StartSSH is RunSSH for tests.
func StartSSH(t testing.TB) *SSH {
	t.Helper()
	s, err := RunSSH(t.Context())
	return forTest(t, s, err)
}

// RunSSH starts a host with a new key and an empty home.
func RunSSH(ctx context.Context) (*SSH, error) {
	scp, err := tools.Find("scp")
	if err != nil {
		return nil, err
	}
	s := &SSH{Password: "open-sesame", path: filepath.Dir(scp) + string(os.PathListSeparator) + os.Getenv("PATH")}
	config, err := s.configure()
	if err != nil {
		return nil, err
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	s.Port = s.listener.Addr().(*net.TCPAddr).Port
	if s.Home, err = os.MkdirTemp("", "corbel-ssh-"); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	go func() {
		for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
			go s.serve(conn, config)
		}
	}()
	return s, nil
}

// Close stops listening, and removes Home.
func (s *SSH) Close() error { return errors.Join(s.listener.Close(), os.RemoveAll(s.Home)) }

func (s *SSH) configure() (_ *ssh.ServerConfig, err error) {
	if _, s.Key, err = ed25519.GenerateKey(nil); err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(s.Key)
	block, encodeErr := ssh.MarshalPrivateKey(s.Key, "")
	if err := errors.Join(err, encodeErr); err != nil {
		return nil, err
	}
	s.PrivateKey, s.PublicKey = string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	isOwn := func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signer.PublicKey().Marshal()) }
	checker := &ssh.CertChecker{
		IsUserAuthority: isOwn,
		UserKeyFallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) { return admit(isOwn(key)) },
	}
	config := &ssh.ServerConfig{
		PublicKeyCallback: checker.Authenticate,
		PasswordCallback:  func(_ ssh.ConnMetadata, pw []byte) (*ssh.Permissions, error) { return admit(string(pw) == s.Password) },
	}
	config.AddHostKey(signer)
	return config, nil
}

func admit(ok bool) (*ssh.Permissions, error) {
	if !ok {
		return nil, errors.New("denied")
	}
	return &ssh.Permissions{}, nil
}

func (s *SSH) serve(conn net.Conn, config *ssh.ServerConfig) {
	_, offers, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range offers {
		channel, requests, err := offer.Accept()
		if err != nil {
			continue
		}
		go func() {
			defer channel.Close()
			if offer.ChannelType() == "direct-tcpip" {
				forwardToLoopback(channel, offer.ExtraData())
			} else {
				s.session(channel, requests)
			}
		}()
	}
}

func forwardToLoopback(channel ssh.Channel, request []byte) {
	var target struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(request, &target) != nil {
		return
	}
	if conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(int(target.Port))); err == nil {
		go func() { _, _ = io.Copy(conn, channel); _ = conn.Close() }()
		_, _ = io.Copy(channel, conn)
	}
}

// session runs one command. It grants a terminal, though the command gets pipes.
func (s *SSH) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	for req := range requests {
		var run struct{ Command string }
		runs := req.Type == "exec" && ssh.Unmarshal(req.Payload, &run) == nil
		if _ = req.Reply(runs || req.Type == "pty-req", nil); !runs {
			continue
		}
		cmd := exec.Command("/bin/sh", "-c", run.Command)
		cmd.Dir, cmd.Env = s.Home, []string{"HOME=" + s.Home, "PATH=" + s.path}
		cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
		if in, err := cmd.StdinPipe(); err == nil {
			go func() { _, _ = io.Copy(in, channel); _ = in.Close() }()
		}
		_ = cmd.Run()
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
		return
	}
}
