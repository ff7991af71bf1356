// A stdio server on the official Go SDK. It notes what it gets in the file $LOG.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type (
	object  = map[string]any
	request = *mcp.CallToolRequest
	result  = *mcp.CallToolResult
)

type Parcel struct {
	Label string   `json:"label" jsonschema:"What the parcel 📦 says"`
	Grams uint16   `json:"grams"`
	Floor *int     `json:"floor"`
	Tags  []string `json:"tags"`
	Extra any      `json:"extra,omitempty"`
}

type Receipt struct {
	Label  string   `json:"label"`
	Serial uint64   `json:"serial"`
	Stops  []string `json:"stops"`
}

func note(entry object) {
	file, err := os.OpenFile(os.Getenv("LOG"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	json.NewEncoder(file).Encode(entry)
}

func say(text string) result {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func ship(_ context.Context, _ request, parcel Parcel) (result, Receipt, error) {
	log.Print("shipping ", parcel.Label)
	note(object{"got": parcel})
	return nil, Receipt{Label: parcel.Label, Serial: math.MaxUint64}, nil
}

func cities(context.Context, request, struct{}) (result, []string, error) {
	return nil, []string{"Zürich", "東京"}, nil
}

func refuse(context.Context, request, struct{}) (result, any, error) {
	return nil, nil, errors.New("no road to Århus")
}

func count(ctx context.Context, req request, _ struct{}) (result, any, error) {
	for _, step := range []float64{1, 2} {
		req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: req.Params.GetProgressToken(),
			Progress:      step,
			Total:         2,
			Message:       fmt.Sprint("étape ", step),
		})
		time.Sleep(50 * time.Millisecond)
	}
	return say("counted"), nil, nil
}

// The SDK does not recover from a handler's panic.
func crash(context.Context, request, struct{}) (result, any, error) {
	panic("out of parcels")
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "go", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ship"}, ship)
	mcp.AddTool(server, &mcp.Tool{Name: "cities"}, cities)
	mcp.AddTool(server, &mcp.Tool{Name: "refuse"}, refuse)
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, count)
	mcp.AddTool(server, &mcp.Tool{Name: "crash"}, crash)
	note(object{"event": "started"})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
	note(object{"event": "ended"})
}
