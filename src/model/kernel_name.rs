//! Shortens a kernel's name to what its reader needs.
//!
//! A framework's kernel is a general template, and the operation is buried in its arguments:
//! `void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, ...>(...)`
//! becomes `vectorized_elementwise_kernel<CUDAFunctor_add>`.

use std::cmp::Reverse;

const LONGEST: usize = 80;
/// Arguments that are only numbers and plain types are shown if they are this short.
const SHORT_ARGUMENTS: usize = 16;
/// These namespaces hold containers and number types, which say nothing of the operation.
const PLUMBING: [&str; 3] = ["std", "c10", "cute"];

/// The name as a profiler shows it.
pub fn demangled(symbol: &str) -> String {
    // A short name of C would pass for the code of a C++ type.
    match symbol.starts_with("_Z") {
        true => addr2line::demangle_auto(symbol.into(), None).into_owned(),
        false => symbol.to_owned(),
    }
}

/// `full` is a demangled name.
pub fn readable(full: &str) -> String {
    let full = full.replace("(anonymous namespace)::", "");
    let end = full.find(['<', '(']).unwrap_or(full.len());
    let path = full[..end].strip_prefix("void ").unwrap_or(&full[..end]);
    // A template's return type can be a template too, as `std::enable_if` is.
    if let Some(rest) = after_return_type(&full[end..]) {
        return readable(rest);
    }
    let function = path.rsplit("::").next().unwrap_or(path).trim();
    let arguments = full[end..].strip_prefix('<').map(inside_brackets);
    let detail = arguments.and_then(|all| operation(all).or_else(|| plain_arguments(all)));
    let name = match detail {
        _ if function.is_empty() => full.clone(),
        Some(detail) => format!("{function}<{detail}>"),
        None => function.to_owned(),
    };
    match name.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}...", &name[..cut]),
        None => name,
    }
}

/// The text up to the bracket that closes the one just before it.
fn inside_brackets(text: &str) -> &str {
    let mut depth = 1;
    let closing = text.find(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0
    });
    &text[..closing.unwrap_or(text.len())]
}

fn after_return_type(from_bracket: &str) -> Option<&str> {
    let inside = from_bracket.strip_prefix('<')?;
    let after = inside.get(inside_brackets(inside).len() + 1..)?;
    Some(after.strip_prefix("::type")?.trim_start())
}

fn plain_arguments(arguments: &str) -> Option<&str> {
    (arguments.len() <= SHORT_ARGUMENTS).then_some(arguments.trim())
}

/// Of the names among a template's arguments, the one that lies deepest. Types of numbers, the
/// namespaces, and the parameters of a function that holds a lambda are no candidates.
fn operation(arguments: &str) -> Option<&str> {
    let is_in_a_name = |character: char| character.is_alphanumeric() || "_:".contains(character);
    let (mut depth, mut in_parameters, mut names) = (0, 0, Vec::new());
    for piece in arguments.split_inclusive(|character| !is_in_a_name(character)) {
        let path = piece.trim_end_matches(|character| !is_in_a_name(character));
        let name = path.rsplit("::").next().unwrap_or(path);
        let is_plumbing = path.split("::").any(|part| PLUMBING.contains(&part));
        // The built-in types are single words in small letters, and `__half` is one of CUDA's.
        let is_telling = name.starts_with(char::is_alphabetic)
            && name.contains(|character: char| character == '_' || character.is_uppercase());
        if in_parameters == 0 && is_telling && !is_plumbing {
            names.push((Reverse(depth), name));
        }
        match piece.chars().next_back() {
            Some('<') => depth += 1,
            Some('>') => depth -= 1,
            Some('(' | '{') => in_parameters += 1,
            Some(')' | '}') => in_parameters -= 1,
            _ => {}
        }
    }
    names.into_iter().min_by_key(|&(depth, _)| depth).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_function_and_its_operation() {
        let cases = [
            ("loop_multiply_fusion", "loop_multiply_fusion"),
            ("f", "f"),
            ("_Z10nms_kernelPf", "nms_kernel"),
            ("_Z8convolveILi3EEvPf", "convolve<3>"),
            (
                "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, \
                 std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>)",
                "vectorized_elementwise_kernel<CUDAFunctor_add>",
            ),
            (
                "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<long, \
                 at::native::func_wrapper_t<long, at::native::MaxNanFunctor<c10::Half> >, 4> >(int)",
                "reduce_kernel<MaxNanFunctor>",
            ),
            (
                "void at::native::elementwise<4, at::native::(anonymous namespace)::launch_clamp(\
                 at::TensorIteratorBase&)::{lambda()#1}::operator()() const::{lambda(float)#1}>(int)",
                "elementwise<launch_clamp>",
            ),
            (
                "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, float, \
                 cublasGemvParamsEx<int> >(cublasGemvParamsEx<int>)",
                "kernel<cublasGemvParamsEx>",
            ),
            ("void cudnn::bn_fw_inf<float, float, true, 1, 2, 3>(float)", "bn_fw_inf"),
            ("<>>(", "<>>("),
        ];
        for (symbol, short) in cases {
            assert_eq!(readable(&demangled(symbol)), short);
        }
        assert_eq!(readable(&"é".repeat(500)).chars().count(), LONGEST + 3);
    }
}
