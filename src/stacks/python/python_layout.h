#pragma once

namespace jobmedic {

inline constexpr int kAbsent = -1;

// Byte offsets in one version of CPython on a 64-bit machine. scripts/python_layouts.py says what each is.
struct PythonLayout {
  int minor = 0;
  bool free_threaded = false;

  int runtime_interpreters = kAbsent;
  int runtime_gil = kAbsent;
  int interpreter_next = kAbsent;
  int interpreter_threads = kAbsent;
  int interpreter_gil = kAbsent;
  int gil_holder = kAbsent;
  int gil_size = kAbsent;

  int thread_next = kAbsent;
  int thread_frame = kAbsent;
  int cframe_frame = kAbsent;
  int thread_pthread = kAbsent;
  int thread_tid = kAbsent;

  int frame_back = kAbsent;
  int frame_code = kAbsent;
  int frame_instruction = kAbsent;
  int frame_is_entry = kAbsent;
  int frame_owner = kAbsent;
  int first_native_owner = kAbsent;
  int frame_bytecode_index = kAbsent;

  int code_bytecodes = kAbsent;
  int bytecodes_entries = kAbsent;
  int code_file = kAbsent;
  int code_name = kAbsent;
  int code_first_line = kAbsent;
  int code_flags = kAbsent;
  int resumable_flags = kAbsent;
  int code_lines = kAbsent;
  int code_instructions = kAbsent;

  int object_type = kAbsent;
  int bytes_size = kAbsent;
  int bytes_data = kAbsent;
  int text_length = kAbsent;
  int text_state = kAbsent;
  int text_kind_bit = kAbsent;
  int text_compact_bit = kAbsent;
  int text_ascii_bit = kAbsent;
  int text_ascii_data = kAbsent;
  int text_wide_data = kAbsent;

  // Where in _PyRuntime the process itself gives the offset of that name.
  int published_runtime_interpreters = kAbsent;
  int published_interpreter_next = kAbsent;
  int published_interpreter_threads = kAbsent;
  int published_interpreter_gil = kAbsent;
  int published_thread_next = kAbsent;
  int published_thread_frame = kAbsent;
  int published_thread_pthread = kAbsent;
  int published_thread_tid = kAbsent;
};

}  // namespace jobmedic
