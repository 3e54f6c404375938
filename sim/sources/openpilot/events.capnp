@0xd41c7e5a90b3f268;
# As much of openpilot's events as we read. A field's place follows from the ordinals and widths of those before it, so
# the unused ones (u...) must stay. Enums are UInt16. The car's structs are opendbc's.

struct Event {
  logMonoTime @0 :UInt64;  # ns
  valid @67 :Bool = true;
  union {
    initData @1 :InitData;
    roadCameraState @2 :CameraState;
    can @5 :List(CanFrame);
    controlsState @7 :ControlsState;
    roadEncodeIdx @15 :EncodeIndex;
    sendcan @17 :List(CanFrame);
    liveCalibration @19 :Calibration;
    gpsLocation @21 :Location;
    carState @22 :AnyPointer;
    carControl @23 :AnyPointer;
    gpsLocationExternal @48 :Location;
    carParams @69 :AnyPointer;
    qRoadEncodeIdx @90 :EncodeIndex;
    accelerometer @98 :Sensor;
    gyroscope @99 :Sensor;
    selfdriveState @130 :SelfdriveState;
    u3 @3 :AnyPointer; u4 @4 :AnyPointer; u6 @6 :AnyPointer; u8 @8 :AnyPointer; u9 @9 :AnyPointer; u10 @10 :AnyPointer;
    u11 @11 :AnyPointer; u12 @12 :AnyPointer; u13 @13 :AnyPointer; u14 @14 :AnyPointer; u16 @16 :AnyPointer;
    u18 @18 :AnyPointer; u20 @20 :AnyPointer; u24 @24 :AnyPointer; u25 @25 :AnyPointer; u26 @26 :AnyPointer;
    u27 @27 :AnyPointer; u28 @28 :AnyPointer; u29 @29 :AnyPointer; u30 @30 :AnyPointer; u31 @31 :AnyPointer;
    u32 @32 :AnyPointer; u33 @33 :AnyPointer; u34 @34 :AnyPointer; u35 @35 :AnyPointer; u36 @36 :AnyPointer;
    u37 @37 :AnyPointer; u38 @38 :AnyPointer; u39 @39 :AnyPointer; u40 @40 :AnyPointer; u41 @41 :AnyPointer;
    u42 @42 :AnyPointer; u43 @43 :AnyPointer; u44 @44 :AnyPointer; u45 @45 :AnyPointer; u46 @46 :AnyPointer;
    u47 @47 :AnyPointer; u49 @49 :AnyPointer; u50 @50 :AnyPointer; u51 @51 :AnyPointer; u52 @52 :AnyPointer;
    u53 @53 :AnyPointer; u54 @54 :AnyPointer; u55 @55 :AnyPointer; u56 @56 :AnyPointer; u57 @57 :AnyPointer;
    u58 @58 :AnyPointer; u59 @59 :AnyPointer; u60 @60 :AnyPointer; u61 @61 :AnyPointer; u62 @62 :AnyPointer;
    u63 @63 :AnyPointer; u64 @64 :AnyPointer; u65 @65 :AnyPointer; u66 @66 :AnyPointer; u68 @68 :AnyPointer;
    u70 @70 :AnyPointer; u71 @71 :AnyPointer; u72 @72 :AnyPointer; u73 @73 :AnyPointer; u74 @74 :AnyPointer;
    u75 @75 :AnyPointer; u76 @76 :AnyPointer; u77 @77 :AnyPointer; u78 @78 :AnyPointer; u79 @79 :AnyPointer;
    u80 @80 :AnyPointer; u81 @81 :AnyPointer; u82 @82 :AnyPointer; u83 @83 :AnyPointer; u84 @84 :AnyPointer;
    u85 @85 :AnyPointer; u86 @86 :AnyPointer; u87 @87 :AnyPointer; u88 @88 :AnyPointer; u89 @89 :AnyPointer;
    u91 @91 :AnyPointer; u92 @92 :AnyPointer; u93 @93 :AnyPointer; u94 @94 :AnyPointer; u95 @95 :AnyPointer;
    u96 @96 :AnyPointer; u97 @97 :AnyPointer; u100 @100 :AnyPointer; u101 @101 :AnyPointer; u102 @102 :AnyPointer;
    u103 @103 :AnyPointer; u104 @104 :AnyPointer; u105 @105 :AnyPointer; u106 @106 :AnyPointer; u107 @107 :AnyPointer;
    u108 @108 :AnyPointer; u109 @109 :AnyPointer; u110 @110 :AnyPointer; u111 @111 :AnyPointer; u112 @112 :AnyPointer;
    u113 @113 :AnyPointer; u114 @114 :AnyPointer; u115 @115 :AnyPointer; u116 @116 :AnyPointer; u117 @117 :AnyPointer;
    u118 @118 :AnyPointer; u119 @119 :AnyPointer; u120 @120 :AnyPointer; u121 @121 :AnyPointer; u122 @122 :AnyPointer;
    u123 @123 :AnyPointer; u124 @124 :AnyPointer; u125 @125 :AnyPointer; u126 @126 :AnyPointer; u127 @127 :AnyPointer;
    u128 @128 :AnyPointer; u129 @129 :AnyPointer; u131 @131 :AnyPointer; u132 @132 :AnyPointer; u133 @133 :AnyPointer;
    u134 @134 :AnyPointer; u135 @135 :AnyPointer; u136 @136 :AnyPointer; u137 @137 :AnyPointer; u138 @138 :AnyPointer;
    u139 @139 :AnyPointer; u140 @140 :AnyPointer; u141 @141 :AnyPointer; u142 @142 :AnyPointer; u143 @143 :AnyPointer;
    u144 @144 :AnyPointer; u145 @145 :AnyPointer; u146 @146 :AnyPointer; u147 @147 :AnyPointer; u148 @148 :AnyPointer;
    u149 @149 :AnyPointer; u150 @150 :AnyPointer; u151 @151 :AnyPointer; u152 @152 :AnyPointer; u153 @153 :AnyPointer;
    u154 @154 :AnyPointer;
  }
}

struct InitData {
  deviceType @3 :UInt16;
  u0 @0 :AnyPointer; u1 @1 :AnyPointer; u2 @2 :AnyPointer;
}

struct CameraState {
  sensor @26 :UInt16;
  u0 @0 :UInt32; u1 @1 :UInt32; u2 @2 :UInt64; u3 @3 :Int32; u4 @4 :Int32; u5 @5 :Int32; u6 @6 :AnyPointer;
  u7 @7 :UInt16; u8 @8 :UInt64; u9 @9 :AnyPointer; u10 @10 :AnyPointer; u11 @11 :Int32; u12 @12 :Float32;
  u13 @13 :Float32; u14 @14 :Float32; u15 @15 :Float32; u16 @16 :AnyPointer; u17 @17 :AnyPointer; u18 @18 :AnyPointer;
  u19 @19 :Int32; u20 @20 :Bool; u21 @21 :Float32; u22 @22 :Float32; u23 @23 :Float32; u24 @24 :AnyPointer;
  u25 @25 :UInt32;
}

struct CanFrame {
  address @0 :UInt32;
  dat @2 :Data;
  src @3 :UInt8;
  u1 @1 :UInt16;
}

struct EncodeIndex {
  segmentNum @3 :Int32;
  segmentId @4 :UInt32;
  timestampSof @6 :UInt64;
  timestampEof @7 :UInt64;
  u0 @0 :UInt32; u1 @1 :UInt16; u2 @2 :UInt32; u5 @5 :UInt32;
}

struct Calibration {
  oldStatus @1 :Int8;
  rpyCalib @7 :List(Float32);
  calStatus @11 :UInt16;
  height @12 :List(Float32);
  u0 @0 :AnyPointer; u2 @2 :Int32; u3 @3 :Int8; u4 @4 :AnyPointer; u5 @5 :AnyPointer; u6 @6 :AnyPointer;
  u8 @8 :AnyPointer; u9 @9 :Int32; u10 @10 :AnyPointer;
}

struct Location {
  flags @0 :UInt16;
  latitude @1 :Float64;
  longitude @2 :Float64;
  altitude @3 :Float64;
  speed @4 :Float32;
  hasFix @13 :Bool;
  u5 @5 :Float32; u6 @6 :Float32; u7 @7 :Int64; u8 @8 :UInt16; u9 @9 :AnyPointer; u10 @10 :Float32; u11 @11 :Float32;
  u12 @12 :Float32;
}

struct Sensor {
  u0 @0 :Int32; u1 @1 :Int32; u2 @2 :Int32; u3 @3 :Int64; u8 @8 :UInt16; u10 @10 :Bool;
  union {
    acceleration @4 :Vector;
    turnRate @12 :Vector;
    u5 @5 :AnyPointer; u6 @6 :AnyPointer; u7 @7 :AnyPointer; u9 @9 :AnyPointer; u11 @11 :AnyPointer;
  }
}

struct Vector {
  v @0 :List(Float32);
}

struct SelfdriveState {
  alertText1 @3 :Text;
  alertText2 @4 :Text;
  alertStatus @5 :UInt16;
  u0 @0 :UInt16; u1 @1 :Bool; u2 @2 :Bool;
}

# It held the alerts before SelfdriveState did.
struct ControlsState {
  alertText1 @24 :Text;
  alertText2 @25 :Text;
  alertStatus @38 :UInt16;
  u0 @0 :Float32; u1 @1 :Float32; u2 @2 :Float32; u3 @3 :Float32; u4 @4 :Float32; u5 @5 :Float32; u6 @6 :Float32;
  u7 @7 :Float32; u8 @8 :Float32; u9 @9 :Float32; u10 @10 :Float32; u11 @11 :Float32; u12 @12 :Float32;
  u13 @13 :Float32; u14 @14 :Int32; u15 @15 :Float32; u16 @16 :UInt64; u17 @17 :UInt64; u18 @18 :UInt64; u19 @19 :Bool;
  u20 @20 :Bool; u21 @21 :AnyPointer; u22 @22 :Float32; u23 @23 :Bool; u26 @26 :Float32; u27 @27 :Float32;
  u28 @28 :UInt64; u29 @29 :Float32; u30 @30 :UInt16; u31 @31 :UInt16; u32 @32 :Float32; u33 @33 :Float32;
  u34 @34 :Float32; u35 @35 :Float32; u36 @36 :Bool; u37 @37 :Float32;
}
