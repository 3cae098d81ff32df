// Package protocol reads and writes the JSON bodies of model servers, for every
// endpoint and dialect. All of its functions are pure.
//
//   - [Inspect] decides whether a 2xx response is finished, and whether its output is complete.
//   - [ExtractSamples] reads the output of a response, and [BuildResponse] is its inverse.
//   - [ParseError], [ConvertError] and [NewErrorEnvelope] read and write error bodies.
//   - [ListInputs] reads the inputs of a request.
//
// A parameter named endpointPath is one of the constants of package endpoint.
package protocol
