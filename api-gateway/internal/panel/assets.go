package panel

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"

	"github.com/gofiber/fiber/v3"

	"github.com/barge/barge/api-gateway/internal/httpapi"
)

//go:embed assets
var assetFS embed.FS

// contentSecurityPolicy requires trusted types and allows no policy, so the browser rejects every conversion of a
// string to markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes replaces package mime, which on Windows may report text/plain for a script.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// newAssetGroup returns a route for each embedded file.
func newAssetGroup() httpapi.Group {
	group := httpapi.Group{Public: true}
	// Reading an embedded directory cannot fail.
	_ = fs.WalkDir(assetFS, ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			return nil
		}
		address := "/panel/" + name
		if name == "assets/index.html" {
			address = "/"
		}
		content, err := assetFS.ReadFile(name)
		group.Routes = append(group.Routes, httpapi.Route{
			Method: http.MethodGet, Path: address, Name: "getAsset", Handle: serveAsset(mediaTypes[path.Ext(name)], content),
		})
		return err
	})
	return group
}

func serveAsset(mediaType string, content []byte) httpapi.Handler {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(c *httpapi.RequestContext) error {
		c.HTTP.Set(fiber.HeaderContentType, mediaType)
		c.HTTP.Set(fiber.HeaderContentSecurityPolicy, contentSecurityPolicy)
		c.HTTP.Set(fiber.HeaderReferrerPolicy, "same-origin")
		c.HTTP.Set("Cross-Origin-Opener-Policy", "same-origin")
		c.HTTP.Set(fiber.HeaderCacheControl, "no-cache")
		c.HTTP.Set(fiber.HeaderETag, etag)
		if c.HTTP.Get(fiber.HeaderIfNoneMatch) == etag {
			c.HTTP.Status(http.StatusNotModified)
			return nil
		}
		return c.HTTP.Send(content)
	}
}
