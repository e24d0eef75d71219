"""Whole models agree with eager PyTorch, with no op left to it.

The published ones are downloaded from the Hugging Face hub. The others are small, with random weights.
"""

import pytest
import timm
import torch
import torch.nn.functional as F  # noqa: N812
import transformers
from torch import nn
from torch.export import Dim, export
from torch_checks import assert_agree, assert_all_in_plait, call, check_training_step, compiled

import plait as pl
from import_comparison.models import MODELS

pytestmark = pytest.mark.filterwarnings("ignore")


def without_dropout(model):
    """It is in training mode, and draws nothing."""
    for each in model.train().modules():
        for name, value in vars(each).items():
            if isinstance(value, float) and (name == "p" or "drop" in name):
                setattr(each, name, 0.0)
    return model


@pytest.mark.parametrize("name", MODELS)
def test_a_published_model_under_compile(name):
    """The second sizes make PyTorch compile it again, with dynamic shapes."""
    model = MODELS[name].module()
    function = compiled(model)
    with torch.no_grad():
        for inputs in map(MODELS[name].tensors, (MODELS[name].sizes, MODELS[name].other_sizes)):
            assert_agree(function(*inputs), model(*inputs))
    report = pl.torch_report()
    assert (report.graphs, report.regions, report.fallbacks, report.specializations) == (2, 2, [], [])


@pytest.mark.parametrize("name", MODELS)
def test_a_published_model_from_torch(name):
    published, model = MODELS[name], MODELS[name].module()
    program = export(
        model, published.tensors(published.other_sizes), dynamic_shapes=published.dynamic_shapes()
    )
    function = pl.from_torch(program)
    with torch.no_grad():
        for inputs in map(published.tensors, (published.sizes, published.other_sizes)):
            assert_agree(call(function, *inputs), model(*inputs))


def classification_loss(logits):
    rows = logits.flatten(0, -2)
    return F.cross_entropy(rows, torch.arange(len(rows)))


@pytest.mark.parametrize(("name", "tolerance"), [("resnet50", 2e-2), ("gpt2", 1e-3), ("t5", 1e-3)])
def test_a_training_step_of_a_published_model(name, tolerance):
    """In ResNet, a rounding may put a ReLU's operand on the other side of 0, which changes the gradient."""
    model, inputs = without_dropout(MODELS[name].module()), MODELS[name].tensors(MODELS[name].other_sizes)
    check_training_step(model, *inputs, loss=classification_loss, tolerance=tolerance)


class FirstResult(nn.Module):
    def __init__(self, architecture, **settings):
        super().__init__()
        kind = getattr(transformers, architecture)
        self.model = kind(kind.config_class(**settings))

    def forward(self, x):
        return self.model(x)[0]


class Vocoder(nn.Module):
    """It has the layers of HiFi-GAN."""

    def __init__(self):
        super().__init__()
        norm = nn.utils.parametrizations.weight_norm
        self.first = norm(nn.Conv1d(8, 16, 7, padding=3, padding_mode="reflect"))
        self.up = norm(nn.ConvTranspose1d(16, 8, 8, 4, 2))
        self.dilated = nn.ModuleList(norm(nn.Conv1d(8, 8, 3, dilation=k, padding=k)) for k in (1, 3, 5))

    def forward(self, x):
        x = self.up(F.leaky_relu(self.first(x), 0.1))
        return (sum(x + each(F.leaky_relu(x, 0.1)) for each in self.dilated) / 3).tanh()


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.InstanceNorm2d(b, affine=True), nn.SiLU())
            for a, b in [(3, 8), (8, 16), (16, 16), (32, 8), (16, 4)]
        )

    def forward(self, x):
        a = self.blocks[0](x)
        b = self.blocks[1](F.max_pool2d(a, 2))
        c = self.blocks[2](F.avg_pool2d(b, 2))
        b = self.blocks[3](torch.cat([b, F.interpolate(c, size=b.shape[2:], mode="bilinear")], 1))
        return self.blocks[4](torch.cat([a, F.interpolate(b, scale_factor=2.0)], 1))


def tokens(batch):
    return torch.randint(100, (batch, 5 + 2 * batch))


def images(batch):
    return torch.randn(batch, 3, 64, 64)


TEXT = {
    "vocab_size": 100,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
# What makes each, what makes its input, and the axes of that which vary.
SMALL = {
    "llama": (lambda: FirstResult("LlamaForCausalLM", **TEXT, num_key_value_heads=2), tokens, [0, 1]),
    "bert": (lambda: FirstResult("BertForMaskedLM", **TEXT), tokens, [0, 1]),
    "segformer": (
        lambda: FirstResult(
            "SegformerForSemanticSegmentation",
            **STAGES,
            num_encoder_blocks=2,
            decoder_hidden_size=16,
            drop_path_rate=0.0,
        ),
        images,
        [0],
    ),
    "swin": (
        lambda: FirstResult(
            "SwinModel",
            image_size=64,
            embed_dim=8,
            depths=[2, 2],
            num_heads=[2, 2],
            window_size=4,
            drop_path_rate=0.0,
        ),
        images,
        [0],
    ),
    "convnext": (lambda: FirstResult("ConvNextModel", **STAGES, num_stages=2), images, [0]),
    "mobilenet": (lambda: timm.create_model("mobilenetv3_small_050"), images, [0]),
    "encoder": (
        lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True),
        lambda batch: torch.randn(batch, 5 + 2 * batch, 16),
        [0, 1],
    ),
    "vocoder": (Vocoder, lambda batch: torch.randn(batch, 8, 9 + batch), [0, 2]),
    "unet": (UNet, lambda batch: torch.randn(batch, 3, 8 * batch, 20 + 4 * batch), [0, 2, 3]),
}


@pytest.mark.parametrize("name", SMALL)
def test_a_small_model_under_compile(name):
    make, make_input, _ = SMALL[name]
    model = make().eval()
    function = compiled(model)
    with torch.no_grad():
        for x in map(make_input, (2, 3, 5)):
            expected = model(x)  # first, since SegFormer's first call takes a lock, which Dynamo cannot trace
            assert_agree(function(x), expected)
    assert_all_in_plait()
    assert pl.torch_report().specializations == []


@pytest.mark.parametrize("name", SMALL)
def test_a_small_model_from_torch(name):
    make, make_input, axes = SMALL[name]
    model = make().eval()
    function = pl.from_torch(
        export(model, (make_input(3),), dynamic_shapes=(dict.fromkeys(axes, Dim.DYNAMIC),))
    )
    for x in map(make_input, (2, 5)):
        assert_agree(call(function, x), model(x))


@pytest.mark.parametrize("name", SMALL)
def test_a_training_step_of_a_small_model(name):
    make, make_input, _ = SMALL[name]
    model, x = without_dropout(make()), make_input(3)
    check_training_step(
        model, x, loss=lambda y: y.sin().mean(), tolerance=2e-3, fullgraph=name != "segformer"
    )


@pytest.mark.parametrize("masks", [(), ("padding",), ("causal",), ("padding", "causal")])
def test_the_fused_layers_of_torch_nn(masks):
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True, norm_first=True).eval()
    x, padding = torch.randn(3, 5, 16), torch.arange(5) >= torch.tensor([[5], [2], [0]])
    padding = padding if "padding" in masks else None
    causal = torch.ones(5, 5, dtype=torch.bool).triu(1) if "causal" in masks else None

    def model(x):
        fused = torch._native_multi_head_attention
        own = layer.self_attn
        mask, kind = own.merge_masks(causal, padding, x)
        weights = own.in_proj_weight, own.in_proj_bias, own.out_proj.weight, own.out_proj.bias
        return (
            layer(x, causal, padding),
            own(x, x, x, None, False, causal),
            fused(x, x, x, 16, 2, *weights, mask, True, True, kind),
        )

    with torch.no_grad():
        assert_agree(compiled(model)(x), model(x))
    assert_all_in_plait()


def test_a_recurrent_layer_under_compile():
    model, x = nn.LSTM(4, 6, 2), torch.randn(5, 3, 4)
    with torch._dynamo.config.patch(allow_rnn=True), torch.no_grad():
        assert_agree(compiled(model)(x), model(x))
    assert_all_in_plait()


def test_generating_with_a_cache():
    model = FirstResult("LlamaForCausalLM", **TEXT).model.eval()
    prompt, options = tokens(2), {"max_new_tokens": 6, "do_sample": False, "eos_token_id": None}
    expected = model.generate(prompt, **options)
    model.forward = compiled(model.forward)
    assert torch.equal(model.generate(prompt, **options), expected)
    assert_all_in_plait()
