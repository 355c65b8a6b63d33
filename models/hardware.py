"""Which number formats a device computes quickly."""

import os

import torch


def fast_dtype(device: torch.device, on_gpu: torch.dtype) -> torch.dtype:
    """Return a 16-bit format if the device computes in it natively, or else float32."""
    if device.type == "cuda":
        native = on_gpu == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)
        return on_gpu if native else torch.float32
    return torch.bfloat16 if _processor_has("bf16", "avx512_bf16", "amx_bf16") else torch.float32


def has_vnni() -> bool:
    """Return whether the CPU has VNNI. Without it, oneDNN's int8 sums overflow."""
    return _processor_has("vnni", "avx512_vnni", "avx_vnni")


def prefers_int16() -> bool:
    """Return whether the CPU has only AVX2, where int16 multiplication is the fastest."""
    has_bfloat16 = fast_dtype(torch.device("cpu"), torch.float16) == torch.bfloat16
    return torch.backends.cpu.get_cpu_capability() == "AVX2" and not has_bfloat16


def _processor_has(kind: str, *capabilities: str) -> bool:
    """Check the CPU, and also the instruction limit that oneDNN reads from the environment."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", "")).lower()
    without_vnni = ("sse41", "avx", "avx2", "avx512_core")
    without_bf16 = (*without_vnni, "avx2_vnni", "avx2_vnni_2", "avx512_core_vnni")
    allowed = limit not in (without_vnni if kind == "vnni" else without_bf16)
    present = any(map(torch.cpu.get_capabilities().get, capabilities))
    return allowed and present and torch.backends.mkldnn.is_available()
