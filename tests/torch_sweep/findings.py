"""Each failure of the sweep, with the witness that shows it to be the library's own."""

from witnesses import (
    decoder_padding,
    future,
    future_in_eager,
    left_padding,
    right_padding,
    several_steps,
    single_steps,
    single_steps_with_mask,
    wrong_gradient,
)

PADDING, CAUSALITY, STREAMING = "padding_invariance", "causality", "streaming"

FAILURES = {
    "convbert": {PADDING: right_padding},
    "cpmant": {PADDING: right_padding},
    "data2vec-audio": {PADDING: right_padding},
    "doge": {PADDING: right_padding, CAUSALITY: future, STREAMING: single_steps},
    "falcon_mamba": {STREAMING: several_steps},
    "fsmt": {STREAMING: single_steps},
    "funnel": {PADDING: right_padding},
    "git": {STREAMING: single_steps_with_mask},
    "hubert": {PADDING: right_padding},
    "jamba": {STREAMING: several_steps},
    "mamba": {STREAMING: several_steps},
    "mobilebert": {PADDING: left_padding},
    "moshi": {CAUSALITY: future_in_eager, STREAMING: single_steps},
    "nemotron_h": {STREAMING: single_steps},
    "nystromformer": {PADDING: right_padding},
    "prophetnet": {PADDING: decoder_padding, STREAMING: single_steps},
    "recurrent_gemma": {PADDING: left_padding},
    "rwkv": {PADDING: left_padding, STREAMING: single_steps},
    "sew": {PADDING: right_padding},
    "umt5": {PADDING: decoder_padding, CAUSALITY: future, STREAMING: single_steps},
    "wav2vec2": {PADDING: right_padding},
    "wavlm": {PADDING: right_padding},
    "xlnet": {STREAMING: single_steps},
    "yoso": {PADDING: right_padding, "custom_functions": wrong_gradient},
    "zamba2": {STREAMING: single_steps},
}
