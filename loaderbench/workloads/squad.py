"""Question answering: fine-tuning an encoder to mark the answer in a passage."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from loaderbench import plugins
from loaderbench.contracts import Batch, Source, Workload
from loaderbench.dataset import Dataset
from loaderbench.errors import UsageError
from loaderbench.options import option
from loaderbench.recipe import Recipe
from loaderbench.records import DataFacts
from loaderbench.workloads import optimizers, schedules
from loaderbench.workloads.pretrained import model_folder, require_packages
from loaderbench.workloads.squad_score import best_answers, constant_guess, f1s

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

    from loaderbench.data.squad import Question

WARM_UP = 0.1  # the share of the schedule in which the rate rises
OVERLAP = 1 / 3  # the share of a window that the next one repeats
RATES = {"adam": 5e-5, "sgd": 5e-3}  # at a batch of 32
SMALL_RATES = {"adam": 3e-3, "sgd": 0.05}
SMALL_VOCABULARY = 8192


class Squad(Workload):
    """A pretrained encoder, fine-tuned on SQuAD JSON and scored by its F1."""

    score_name = "F1"

    epochs = 2
    model: Annotated[
        str, option("a Hugging Face name or folder, or small: two untrained layers")
    ] = "google-bert/bert-base-uncased"
    length: Annotated[int, option("most tokens in a window", ge=32, le=8192)] = 384
    layers: Annotated[int, option("keep only the model's first layers; 0 is all", ge=0)] = 0
    optimizer: Annotated[optimizers.OptimizerName, option("adam is AdamW")] = "adam"
    lr: Annotated[float, option("peak learning rate; 0 is the recipe's", ge=0)] = 0

    def __post_init__(self) -> None:
        rate = (SMALL_RATES if self.model == "small" else RATES)[self.optimizer]
        self.lr = self.lr or optimizers.scaled_rate(self.optimizer, rate, self.batch_size / 32)

    @property
    def target(self) -> float | None:  # type: ignore[override]
        """None for a model too small for DAWNBench's F1, so that a reference run sets one."""
        return None if self.model == "small" or self.layers else 0.75

    def check(self) -> None:
        require_packages("squad", "transformers")

    def read(self, source: Source) -> tuple[Path, DataFacts]:
        from loaderbench.data.annotations import state_of_files
        from loaderbench.data.squad_windows import read_squad

        sizes = self.length, round(self.length * OVERLAP)
        if self.model == "small":
            return read_squad(source, _small_tokenizer, plugins.code_digest(Squad), *sizes)
        source.progress(f"Fetching {self.model}")
        folder = model_folder(self.model, download=True)
        files = state_of_files(sorted(folder.iterdir()))
        key = plugins.digest(files, self.layers, plugins.versions(["transformers", "tokenizers"]))
        return read_squad(source, lambda _: self._tokenizer(folder), key, *sizes)

    def _tokenizer(self, folder: Path) -> Any:
        """Also proves, before any trial, that the model loads."""
        from transformers import AutoTokenizer

        try:
            config = self._pretrained(folder).config
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise UsageError(f"Cannot load {self.model} to answer questions: {cause}") from None
        # Without its files a tokenizer still loads, and reads every word as unknown.
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise UsageError(f"{self.model} has no usable tokenizer. Save a tokenizer.json there.")
        positions = getattr(config, "max_position_embeddings", math.inf)
        if self.length > (most := min(tokenizer.model_max_length, positions)):
            raise UsageError(f"{self.model} takes at most {most} tokens. Use length={most}.")
        return tokenizer.backend_tokenizer

    def _pretrained(self, folder: Path) -> Any:
        from transformers import AutoConfig, AutoModelForQuestionAnswering

        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if self.layers > config.num_hidden_layers:
            raise UsageError(f"{self.model} has only {config.num_hidden_layers} layers to keep.")
        config.num_hidden_layers = self.layers or config.num_hidden_layers
        config.num_labels = 2  # a start and an end, whatever task the model was saved for
        # By default the weights would keep the type that they were saved in, often a half one.
        return AutoModelForQuestionAnswering.from_pretrained(
            folder, config=config, dtype="float32", trust_remote_code=False
        )

    def recipe(self, training: bool) -> Recipe:
        return Recipe()

    def build_model(self, data: DataFacts) -> nn.Module:
        if self.model == "small":
            return _small_model(self.layers or 2, self.length)
        model: nn.Module = self._pretrained(model_folder(self.model, download=False))
        return model.train()

    def build_optimizer(self, model: nn.Module) -> optim.Optimizer:
        if self.optimizer == "sgd":
            return optimizers.sgd(model.parameters(), momentum=0.9, decay=0, nesterov=False)
        groups = optimizers.decaying_only_weights(model)
        return optimizers.adam(groups, decay=0.01)

    def learning_rate(self, progress: float) -> float:
        return self.lr * schedules.triangle(progress, WARM_UP)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        import torch
        from torch.nn.functional import cross_entropy

        logits = _logits(model, batch["tokens"], batch["segments"], batch["tokens_length"])
        return cross_entropy(logits, torch.stack([batch["start"], batch["end"]], 1).long())

    def score(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        return statistics.fmean(f for b in batches for f in f1s(self._answers(model, b), b))

    def answer(self, model: nn.Module, batch: Batch) -> str:
        return self._answers(model, batch)[0]

    def _answers(self, model: nn.Module, batch: Batch) -> list[str]:
        import torch

        present = batch["sizes"] > 0
        sizes = batch["sizes"][present]
        width = int(sizes.max())
        windows = batch["tokens"][present][:, :width], batch["segments"][present][:, :width], sizes
        # Long passages make more windows than there are questions, and memory is for one batch.
        parts = zip(*(rows.split(self.batch_size) for rows in windows), strict=True)
        return best_answers(torch.cat([_logits(model, *part) for part in parts]), batch)

    def chance(self, validation: Dataset) -> tuple[float, float]:
        return constant_guess(validation)


def _logits(model: Any, tokens: Tensor, segments: Tensor, lengths: Tensor) -> Tensor:
    """N×tokens×2, for an answer's start and end. Padding can be neither."""
    import torch

    real = torch.arange(tokens.shape[1], device=tokens.device) < lengths[:, None]
    # Of a flat mask, transformers asks whether it hides anything, and so waits for the GPU.
    direct = model.config.model_type == "bert" and model.config._attn_implementation == "sdpa"
    mask = real[:, None, None, :] if direct else real.long()
    inputs = {"input_ids": tokens.long(), "attention_mask": mask}
    if getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = segments.long()
    output = model(**inputs)
    logits = torch.stack([output.start_logits, output.end_logits], 2).float()
    return logits.masked_fill(~real[..., None], -math.inf)


def _small_model(layers: int, length: int) -> nn.Module:
    from transformers import BertConfig, BertForQuestionAnswering

    config = BertConfig(
        vocab_size=SMALL_VOCABULARY,
        hidden_size=64,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=128,
        max_position_embeddings=length,
        attention_probs_dropout_prob=0.0,
        hidden_dropout_prob=0.0,
        initializer_range=0.1,  # BERT's 0.02 leaves so narrow a model slow to attend.
    )
    model: nn.Module = BertForQuestionAnswering(config)
    return model


def _small_tokenizer(questions: list[Question]) -> Any:
    """The commonest words of the training questions and their passages."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    trainer = trainers.WordLevelTrainer(
        vocab_size=SMALL_VOCABULARY,
        special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]"],
        show_progress=False,
    )
    texts = {text for question in questions for text in (question.text, question.context)}
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer
