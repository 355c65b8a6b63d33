"""Which number format pays on a device."""

import torch


def fast_dtype(device: torch.device, on_gpu: torch.dtype) -> torch.dtype:
    """Return a 16-bit format if the device computes in it natively, or else float32."""
    if device.type == "cuda":
        native = on_gpu == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)
        return on_gpu if native else torch.float32
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32
