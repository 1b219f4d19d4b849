//! Code is compiled, loaded or tried out while the loop runs.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::analysis::evidence::Pooled;
use crate::model::Reason;
use crate::model::gpu_work::{Compilation, Compiler};
use crate::model::text::{counted, listed};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Impact};
use crate::report::kernels::in_words;
use crate::report::remedy::Remedy;

const SAME_SHAPES: &str =
    "Pad the inputs to a few fixed shapes, and run each of those once before the loop";

pub fn check(case: &Case) -> Option<Explanation> {
    let pools = case.evidence.gpu_work.compiled.values();
    let Pooled { totals, worst, tid } = pools.clone().max_by_key(|pool| pool.totals.lost)?;
    if !case.is_notable(*totals) {
        return None;
    }
    let code = case.code_during(Reason::Compiling);
    let within = code.as_ref().map(|code| format!(",{}", code.within())).unwrap_or_default();
    let symptom = format!("{} while {}{within}", losses(totals), activity(worst.by));
    let confidence = if totals.count > 1 { Confidence::Confirmed } else { Confidence::Likely };
    let others = pools.filter(|other| other.worst.by != worst.by);
    let found = Explanation::new(confidence, symptom, remedy(worst.by)).fact(signs(worst)).facts(
        others.map(|it| format!("Also, {} while {}", losses(&it.totals), activity(it.worst.by))),
    );
    // Each kernel is loaded only once, while there is no end of new shapes.
    let impact = if worst.by == Compiler::LazyLoading { Impact::Once } else { Impact::Recurring };
    let kernels = worst.kernel.iter().map(|name| case.own_kernel(name, *tid, 1.0)).collect();
    let found = Explanation { impact, kernels, code: code.into_iter().collect(), ..found };
    Some(case.covering_added_work(found, *totals))
}

fn activity(by: Compiler) -> &'static str {
    match by {
        Compiler::CudnnSearch => "cuDNN tried its algorithms on a new shape",
        Compiler::TorchCompile => "`torch.compile` compiled again",
        Compiler::Xla => "XLA compiled again",
        Compiler::Autotuner => "a library timed its kernels against one another",
        Compiler::LazyLoading => "kernels were loaded for their first use",
        Compiler::Other => "new kernels were compiled and loaded",
    }
}

fn signs(worst: &Compilation) -> String {
    let counts = [
        (worst.new_kernels, "kernel that had never run", "kernels that had never run"),
        (worst.trials, "timed trial", "timed trials"),
        (worst.loads, "call that loaded code", "calls that loaded code"),
        (worst.allocations, "allocation or free", "allocations and frees"),
    ];
    let seen = counts.into_iter().filter(|&(count, ..)| count > 0);
    let seen = listed(seen.map(|(count, one, many)| counted(count.into(), one, many)));
    let example = worst.kernel.as_deref().map(|name| format!("; it launched {}", in_words(name)));
    format!("The worst cycle had {seen}{}", example.unwrap_or_default())
}

fn remedy(by: Compiler) -> Remedy {
    let fix = |or_else: &str| Remedy::new(format!("{SAME_SHAPES}. {or_else}"));
    match by {
        Compiler::CudnnSearch => {
            fix("Or turn the search off: in PyTorch, `torch.backends.cudnn.benchmark = False`")
                .costs("Without the search, cuDNN may pick slower algorithms")
        }
        Compiler::TorchCompile => fix("Or compile with `dynamic=True`. `TORCH_LOGS=recompiles` \
             prints what caused each compilation"),
        Compiler::Xla => fix("`jit` compiles again for each new shape or static argument, and \
             `JAX_LOG_COMPILES=1` prints which function it was"),
        Compiler::Autotuner => {
            fix("Or turn the library's autotuning off, or keep its results on disk")
        }
        Compiler::Other => Remedy::new(
            "Run each kernel once before the loop, with each type and shape that it will get. Pass \
             values that change as arguments, and do not build them into the kernel's source",
        ),
        Compiler::LazyLoading => Remedy::warm_up(),
    }
}
