"""The architectures of the sweep, and the sample of them that runs in CI."""

_SEQUENCES = """
    albert apertus aria_text bamba bart bert big_bird bigbird_pegasus biogpt bitnet blenderbot bloom
    codegen cohere cohere2_moe convbert cpmant ctrl data2vec-audio deberta deberta-v2 deepseek_v2
    deepseek_v3 diffllama distilbert doge dots1 electra ernie ernie4_5 esm esmc eurobert exaone4
    falcon falcon_h1 falcon_mamba flaubert fnet fsmt funnel gemma gemma2 gemma3_text gemma4_text git
    glm glm4 glm4_moe gpt2 gpt_bigcode gpt_neo gpt_neox gpt_neox_japanese gpt_oss gptj granite
    granitemoe granitemoehybrid helium hubert hunyuan_v1_dense hy_v3 ibert jamba jetmoe
    jina_embeddings_v3 layoutlm led lfm2 lfm2_moe llama llama4_text longformer longt5 luke m2m_100
    mamba mamba2 marian mbart megatron-bert minicpm3 minimax minimax_m2 ministral mistral mixtral
    mllama mobilebert modernbert modernbert-decoder moshi mpnet mpt mra mt5 mvp nanochat nemotron
    nemotron_h nllb-moe nomic_bert nystromformer olmo olmo2 olmo3 olmo_hybrid olmoe openai-gpt opt
    pegasus pegasus_x perceiver persimmon phi phi3 phimoe plbart prophetnet qwen2 qwen2_moe qwen3
    qwen3_5_text qwen3_moe qwen3_next recurrent_gemma rembert roberta roc_bert roformer rwkv
    seed_oss sew smollm3 squeezebert stablelm starcoder2 switch_transformers t5 t5gemma tapas trocr
    umt5 vaultgemma wav2vec2 wavlm whisper xglm xlm xlm-roberta xlnet xmod yoso zamba2
"""
_TRANSFORMERS_VISION = """
    beit clip data2vec-vision deit dinov2 dinov2_with_registers ijepa mobilenet_v1 mobilenet_v2
    pp_lcnet segformer siglip swiftformer swin swinv2 vit vit_msn
"""
_TIMM = """
    cait_xxs24_224 convnextv2_atto dla46_c edgenext_xx_small efficientvit_b0 fasternet_t0
    ghostnet_050 lcnet_035 mobilenetv4_conv_small_035 mobilevit_xxs pit_ti_224 repghostnet_050
    starnet_s050 test_byobnet test_convnext test_convnext3 test_efficientnet test_efficientnet_evos
    test_efficientnet_gn test_mambaout test_nfnet test_resnet test_vit test_vit3 tinynet_e
    xcit_nano_12_p16_224
"""
_TORCHVISION = """
    efficientnet_b0 googlenet mnasnet0_5 mobilenet_v3_small regnet_x_400mf resnet18
    shufflenet_v2_x0_5 squeezenet1_1
"""

SEQUENCES = [f"hf-tiny:{name}" for name in _SEQUENCES.split()]
VISION = [
    *(f"hf-tiny:{name}" for name in _TRANSFORMERS_VISION.split()),
    *(f"timm:{name}" for name in _TIMM.split()),
    *(f"torchvision:{name}" for name in _TORCHVISION.split()),
]
SAMPLE = [
    *(f"hf-tiny:{name}" for name in ("bert", "gemma2", "mamba", "marian", "mixtral", "umt5")),
    *("hf-tiny:wav2vec2", "timm:test_vit", "torchvision:squeezenet1_1"),
]
