package panel_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/barge/barge/e2e/harness"
)

var (
	errNoBrowser = errors.New("neither Chromium nor Chrome is on PATH")
	closeBrowser = func() {}
)

func TestMain(m *testing.M) {
	m.Run()
	closeBrowser()
}

// getBrowser returns the Chromium process that all tests share.
var getBrowser = sync.OnceValues(func() (context.Context, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return launchBrowser(path)
		}
	}
	return nil, errNoBrowser
})

func launchBrowser(path string) (context.Context, error) {
	allocator, closeAllocator := chromedp.NewExecAllocator(context.Background(), append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 1000),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.WSURLReadTimeout(harness.WaitTimeout),
	)...)
	ctx, _ := chromedp.NewContext(allocator)
	closeBrowser = func() { _ = chromedp.Cancel(ctx); closeAllocator() }
	return ctx, chromedp.Do(ctx)
}

// tab has its own cookies. A JavaScript exception or a content security policy violation fails the test.
type tab struct {
	*testing.T
	ctx context.Context
}

func openTab(t *testing.T, root string) *tab {
	parent, err := getBrowser()
	if errors.Is(err, errNoBrowser) {
		harness.SkipOutsideCI(t, err.Error())
	}
	harness.RequireNoError(t, err)
	ctx, closeTab := chromedp.NewContext(parent, chromedp.WithNewBrowserContext())
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range messages {
			if err == nil &&
				(message.IsException() || message.Source == "security" || message.Type == "error" && message.Source != "network") {
				t.Errorf("the page says: %s", message)
			}
		}
	})
	t.Cleanup(func() { closeTab(); reading.Wait() })
	p := &tab{T: t, ctx: ctx}
	p.runActions(chromedp.Navigate(root))
	return p
}

func (p *tab) runActions(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.WaitTimeout)
	defer cancel()
	harness.RequireNoError(p, chromedp.Do(ctx, steps...))
}

func (p *tab) tryEval(script string) (string, error) {
	return chromedp.Run(
		p.ctx,
		chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise),
	)
}

func (p *tab) eval(script string) string {
	p.Helper()
	value, err := p.tryEval(script)
	if err != nil {
		p.Fatalf("%s: %v", script, err)
	}
	return value
}

// waitForValue polls script until it evaluates to expected. It tolerates a page reload.
func (p *tab) waitForValue(script, expected string) {
	p.Helper()
	for deadline := time.Now().Add(harness.WaitTimeout); ; time.Sleep(20 * time.Millisecond) {
		got, err := p.tryEval(script)
		if got == expected {
			return
		}
		if time.Now().After(deadline) {
			p.Fatalf(
				"%s\nis %q (%v), expected %q. The page says:\n%s",
				script,
				got,
				err,
				expected,
				p.eval("document.body.innerText"),
			)
		}
	}
}

// buildSelectAllScript returns a script for the visible elements that match selector.
func buildSelectAllScript(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility())", harness.Quote(selector))
}

func buildFindScript(selector, text string) string {
	return fmt.Sprintf("%s.find((e) => e.textContent.includes(%s))", buildSelectAllScript(selector), harness.Quote(text))
}

// waitForText waits for an element that matches selector and contains text.
func (p *tab) waitForText(selector, text string) {
	p.Helper()
	p.waitForValue("!!"+buildFindScript(selector, text), "true")
}

// waitForTexts waits until the elements that match have exactly these texts.
func (p *tab) waitForTexts(selector string, texts ...string) {
	p.Helper()
	p.waitForValue(buildSelectAllScript(selector)+".map((e) => e.textContent).join(' | ')", strings.Join(texts, " | "))
}

// pressControl focuses a control and presses Enter, which also verifies that it is keyboard accessible.
func (p *tab) pressControl(selector, text string) {
	p.Helper()
	p.waitForValue(
		fmt.Sprintf(
			"((e) => (e.focus(), e === document.activeElement && !e.closest('[aria-busy]')))(%s)",
			buildFindScript(selector, text),
		),
		"true",
	)
	p.runActions(chromedp.KeyEvent("\r"))
}

// fillField sets the first visible field with that name.
func (p *tab) fillField(name, value string) {
	p.Helper()
	p.waitForValue(fmt.Sprintf(`((e, value) => {
		e.value = [...e.options ?? []].find((option) => option.text === value)?.value ?? value;
		return ['input', 'change'].every((type) => e.dispatchEvent(new Event(type, { bubbles: true })));
	})(%s[0], %s)`, buildSelectAllScript("[name="+name+"]"), harness.Quote(value)), "true")
}

// dropFiles drops files on the page, given as alternating names and contents.
func (p *tab) dropFiles(files ...string) {
	p.Helper()
	p.waitForText(".drop-zone", "Drop files")
	var fileScripts []string
	for i := 0; i < len(files); i += 2 {
		fileScripts = append(
			fileScripts,
			fmt.Sprintf("new File([Uint8Array.from(atob(%q), (c) => c.charCodeAt(0))], %s)",
				base64.StdEncoding.EncodeToString([]byte(files[i+1])), harness.Quote(files[i])),
		)
	}
	p.eval(fmt.Sprintf(`((dataTransfer) => {
		for (const file of [%s]) dataTransfer.items.add(file);
		document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
	})(new DataTransfer())`, strings.Join(fileScripts, ", ")))
}

func (p *tab) openView(view string) {
	p.Helper()
	p.eval("location.hash = " + harness.Quote("#/"+view))
}

func (p *tab) signIn(key string) *tab {
	p.Helper()
	p.fillField("key", key)
	p.pressControl("button", "Sign in")
	p.waitForText("button", "Sign out")
	return p
}

// waitForBatchPage waits for the page of a batch whose id is not other, and returns its id.
func (p *tab) waitForBatchPage(other string) string {
	p.Helper()
	const id = "location.hash.split(/[/?]/)[2]"
	p.waitForValue(id+".startsWith('batch_') && "+id+" !== "+harness.Quote(other), "true")
	p.waitForValue("document.querySelector('[aria-busy]')", "null")
	return p.eval(id)
}

// fetchDownload returns the content of the download link that contains text.
func (p *tab) fetchDownload(text string) string {
	p.Helper()
	p.waitForText("a[download]", text)
	return p.eval("fetch(" + buildFindScript("a[download]", text) + ".href).then((response) => response.text())")
}

// assertFitsMobileViewport fails if the view scrolls sideways at a phone's width.
func (p *tab) assertFitsMobileViewport() {
	p.Helper()
	p.runActions(chromedp.EmulateViewport(360, 740))
	p.waitForValue("innerWidth === 360 && document.documentElement.scrollWidth <= 360", "true")
	p.runActions(chromedp.EmulateViewport(1280, 1000))
}
