@0xc3f1a8d27b64e905;
# The wire form of messages.py, which explains the fields. Add fields at the end, and never renumber one.

struct Message {
  time @0 :Float64;
  seq @1 :UInt64;
  reads @2 :List(Read);
  published @3 :Float64;
  union {
    view @4 :View;
    plan @5 :Planned;
    can @6 :Can;
    carState @7 :CarState;
    command @8 :Command;
    sendcan @9 :SendCan;
    health @10 :Health;
    sound @11 :Sound;
    recording @12 :Recording;
    bookmark @13 :Bookmark;
    modelMemory @14 :Memory;
    controlsMemory @15 :Memory;
    carMemory @16 :Memory;
  }
}

struct Read {
  topic @0 :Text;
  seq @1 :UInt64;
}

struct Array {
  dtype @0 :Text;
  shape @1 :List(UInt32);
  data @2 :Data;
}

enum Picture {
  clear @0;
  covered @1;
  frozen @2;
}

struct View {
  pixels @0 :Array;
  frameTime @1 :Float64;
  picture @2 :Picture;
}

struct Plan {
  curvature @0 :Float64;
  steer @1 :Float64;
  correction @2 :Float64;
  offset @3 :Float64;
  heading @4 :Float64;
  uncertainty @5 :Float64;
  path @6 :Array;
  change @7 :Text;
  acceleration @8 :Float64;
  danger @9 :Float64;
}

struct Planned {
  plan @0 :Plan;
  frameTime @1 :Float64;
  provider @2 :Text;
  picture @3 :Picture;
}

struct CanFrame {
  address @0 :UInt32;
  data @1 :Data;
  bus @2 :UInt8;
}

struct AdapterStatus {
  connected @0 :Bool;
  controlsAllowed @1 :Bool;
  ignition @2 :Bool;
}

struct Can {
  frames @0 :List(CanFrame);
  adapter @1 :AdapterStatus;
}

struct CarState {
  speed @0 :Float64;
  steeringAngle @1 :Float64;
  curvature @2 :Float64;
  sideslip @3 :Float64;
  effort @4 :Float64;
  canValid @5 :Bool;
  cruiseOn @6 :Bool;
  braking @7 :Bool;
  driverPush @8 :Int8;
  steeringFault @9 :Bool;
  inDrive @10 :Bool;
  doorOpen @11 :Bool;
  beltOff @12 :Bool;
  tooSlow @13 :Bool;
  blinker @14 :Int8;
  blindLeft @15 :Bool;
  blindRight @16 :Bool;
  handsOn @17 :Bool;
  acceleration @18 :Float64;
}

enum Assist {
  off @0;
  ready @1;
  engaged @2;
  overridden @3;
  handingBack @4;
}

enum Level {
  none @0;
  notice @1;
  warning @2;
  alarm @3;
}

struct Alert {
  what @0 :Text;
  action @1 :Text;
  level @2 :Level;
  urgency @3 :Float64;
}

struct Command {
  assist @0 :Assist;
  alert @1 :Alert;
  curvature @2 :Float64;
  effort @3 :Float64;
  frameTime @4 :Float64;
  authority @5 :Float64;
  yielding @6 :Bool;
  manoeuvre @7 :Text;
  lockedUntil @8 :Float64;
  collision @9 :Level;
}

struct SendCan {
  frames @0 :List(CanFrame);
  steering @1 :Bool;
  frameTime @2 :Float64;
  engaged @3 :Bool;
  alarm @4 :Alert;
  lockedUntil @5 :Float64;
}

struct Health {
  celsius @0 :Float64;
  lost @1 :Text;
}

struct Sound {
  works @0 :Bool;
}

struct Recording {
  trouble @0 :Text;
}

struct Bookmark {
  source @0 :Text;
}

struct Encoded {
  message @0 :Data;
}

struct Memory {
  nodes @0 :Data;
  newest @1 :List(Encoded);
}

# Only in routes: rows that are not messages, such as the video's index or an imported recording's signals.
struct Rows {
  columns @0 :List(Column);
}

struct Column {
  name @0 :Text;
  values @1 :Array;
}
