if exists('b:current_syntax')
  finish
endif

syntax match LoopdSpeaker /^── .* ──$/
syntax match LoopdToolCall /^▸ .*/

let b:current_syntax = 'loopd'
