package upstream

import (
	"github.com/barge/barge/executor/internal/upstream/anthropic"
	"github.com/barge/barge/executor/internal/upstream/azure"
	"github.com/barge/barge/executor/internal/upstream/driver"
	"github.com/barge/barge/executor/internal/upstream/echo"
	"github.com/barge/barge/executor/internal/upstream/openai"
	"github.com/barge/barge/shared/config"
)

// protocols has the constructor for each upstream type that package config accepts.
var protocols = map[config.UpstreamType]func(*config.Upstream) driver.Protocol{
	config.TypeOpenAI:    openai.New,
	config.TypeAzure:     azure.New,
	config.TypeAnthropic: anthropic.New,
	config.TypeEcho:      echo.New,
}
