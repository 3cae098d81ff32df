package rows

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/barge/barge/shared/protocol/endpoint"
)

// This file distinguishes the request parameters of a short row from the columns
// of a data set. A field is a parameter if the endpoint has one of that name and
// the value has that parameter's type.
//
// The names are those of OpenAI's SDK, and the common sampling parameters of vLLM,
// SGLang and llama.cpp. Those that data sets use for their own columns, with the
// same type, are omitted: metadata, user, conversation, documents, image, priority.

// valueCheck reports whether a raw JSON value has a parameter's type.
type valueCheck func(value []byte) bool

// parameterSet has the check of each parameter, by name.
type parameterSet map[string]valueCheck

// defineParameters applies check to each of the space-separated names.
func defineParameters(check valueCheck, names string) parameterSet {
	set := parameterSet{}
	for name := range strings.FieldsSeq(names) {
		set[name] = check
	}
	return set
}

func mergeParameters(sets ...parameterSet) parameterSet {
	merged := parameterSet{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	return merged
}

var commonParameters = parameterSet{
	// checkBody and checkNoBackground have more specific errors for these.
	"model":      func([]byte) bool { return true },
	"stream":     isBoolean,
	"background": isBoolean,
}

var samplingParameters = mergeParameters(
	defineParameters(isNumber, `top_p top_k min_p typical_p top_n_sigma seed frequency_penalty presence_penalty
		repetition_penalty repeat_penalty repeat_last_n length_penalty min_tokens n_predict n_keep n_probs min_keep
		prompt_logprobs truncate_prompt_tokens thinking_token_budget mirostat mirostat_tau mirostat_eta dynatemp_range
		dynatemp_exponent dry_multiplier dry_base dry_allowed_length dry_penalty_last_n xtc_probability xtc_threshold`),
	defineParameters(isBoolean, `echo use_beam_search ignore_eos include_stop_str_in_output no_stop_trim cache_prompt
		skip_special_tokens spaces_between_special_tokens add_special_tokens return_token_ids`),
	defineParameters(isArray, "stop_token_ids allowed_token_ids bad_words samplers dry_sequence_breakers guided_choice"),
	defineParameters(isObject, "stream_options structured_outputs"),
	defineParameters(isString, "cache_salt lora_path ebnf guided_regex guided_grammar"),
	defineParameters(matchAny(isString, isArray), "stop stop_regex"),
	defineParameters(matchAny(isString, isObject), "json_schema guided_json"),
	parameterSet{
		"temperature": matchRange(0, 2),
		"logit_bias":  matchAny(isObject, isArray),
		"grammar":     matchString(`::=`),
		"regex":       matchString(`[\\\[(|*+?]`),
	},
)

// chatAndResponsesParameters are common to those two endpoints.
var chatAndResponsesParameters = mergeParameters(
	defineParameters(isBoolean, "store parallel_tool_calls"),
	defineParameters(isString, "prompt_cache_key safety_identifier"),
	defineParameters(isKeyword, "prompt_cache_retention service_tier"),
	defineParameters(isObject, "moderation prompt_cache_options reasoning chat_template_kwargs"),
	parameterSet{"top_logprobs": isNumber, "tools": isArray, "tool_choice": matchAny(isKeyword, isObject)},
)

var isChoiceCount = matchRange(1, 128)

var imageParameters = mergeParameters(
	defineParameters(isNumber, "frame_count frame_duration_ms output_compression partial_images"),
	defineParameters(isKeyword, "complexity moderation output_format quality response_format size style"),
	parameterSet{
		"n": isChoiceCount, "safety_identifier": isString, "svg": isObject,
		"background": matchAny(isKeyword, isBoolean),
	},
)

var parametersByEndpoint = map[string]parameterSet{
	endpoint.Chat: mergeParameters(commonParameters, samplingParameters, chatAndResponsesParameters,
		defineParameters(isNumber, "max_tokens max_completion_tokens"),
		defineParameters(isBoolean, `logprobs add_generation_prompt continue_final_message include_reasoning
			separate_reasoning`),
		defineParameters(isKeyword, "reasoning_effort reasoning_format verbosity"),
		defineParameters(isArray, "modalities functions"),
		defineParameters(isObject, "response_format web_search_options mm_processor_kwargs"),
		defineParameters(matchMember("type"), "prediction thinking"),
		defineParameters(isChoiceCount, "n best_of"),
		parameterSet{"audio": matchMember("voice"), "function_call": matchAny(isKeyword, isObject)},
	),
	endpoint.Responses: mergeParameters(commonParameters, samplingParameters, chatAndResponsesParameters,
		defineParameters(isNumber, "max_output_tokens max_tool_calls"),
		defineParameters(isString, "instructions previous_response_id"),
		defineParameters(isArray, "context_management include"),
		defineParameters(matchAny(isKeyword, isObject), "truncation storage_routing access_programs background_options"),
		parameterSet{"text": isObject},
	),
	endpoint.Completions: mergeParameters(commonParameters, samplingParameters,
		defineParameters(isNumber, "max_tokens logprobs"),
		defineParameters(isChoiceCount, "n best_of"),
		parameterSet{"suffix": isString, "response_format": isObject},
	),
	endpoint.Embeddings: mergeParameters(commonParameters,
		defineParameters(isNumber, "dimensions truncate_prompt_tokens embd_normalize"),
		parameterSet{"encoding_format": isKeyword, "add_special_tokens": isBoolean},
	),
	endpoint.Moderations: commonParameters,
	endpoint.Images:      mergeParameters(commonParameters, imageParameters),
	endpoint.ImageEdits: mergeParameters(commonParameters, imageParameters,
		parameterSet{"images": isArray, "mask": isObject, "input_fidelity": isKeyword},
	),
	endpoint.Rerank: mergeParameters(commonParameters,
		defineParameters(isNumber, "top_n truncate_prompt_tokens"),
		parameterSet{"documents": isArray, "return_documents": isBoolean},
	),
	endpoint.Score: mergeParameters(commonParameters,
		parameterSet{"text_2": matchAny(isString, isArray), "truncate_prompt_tokens": isNumber},
	),
}

// isParameter reports whether field is a request parameter of the endpoint url.
func isParameter(field member, url string) bool {
	check, isKnown := parametersByEndpoint[url][string(field.name)]
	return isKnown && (isNull(field.value) || check(field.value))
}

// isKeyword matches the value of an enumeration, such as "auto" or "1024x1024".
var isKeyword = matchString(`^[a-z0-9_-]{1,32}$`)

func isBoolean(value []byte) bool { return string(value) == "true" || string(value) == "false" }

func matchAny(first, second valueCheck) valueCheck {
	return func(value []byte) bool { return first(value) || second(value) }
}

func matchString(pattern string) valueCheck {
	compiled := regexp.MustCompile(pattern)
	return func(value []byte) bool { return isString(value) && compiled.Match(unquote(value)) }
}

func matchRange(minValue, maxValue float64) valueCheck {
	return func(value []byte) bool {
		number, err := strconv.ParseFloat(string(value), 64)
		return err == nil && minValue <= number && number <= maxValue
	}
}

func matchMember(name string) valueCheck {
	return func(value []byte) bool { return findMember(value, name) != nil }
}
